//! A real agent, installed by `ci/agents`, whose model is `fixtures/mock_api.py`.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use serde_json::Value;

use crate::harness::{Sandbox, find_program, fixture, read_lines, wait_for_lines};

/// Each reply that is no error counts this many.
pub const TOKENS_A_REPLY: u64 = 1100;

pub struct Mock {
    server: Child,
    requests: PathBuf,
}

impl Mock {
    /// Puts `agent` on the sandbox's `PATH`, with a model that takes these steps.
    pub fn serve(sandbox: &mut Sandbox, agent: &str, steps: Value) -> Self {
        let [port, requests] = ["port", "requests.jsonl"].map(|name| sandbox.join(name));
        let server = Command::new("python3")
            .args([fixture("mock_api.py"), sandbox.write("steps.json", steps.to_string())])
            .arg(&requests)
            .stdin(Stdio::null())
            .stdout(fs::File::create(&port).unwrap())
            .spawn();
        let mock = Self { server: server.expect("the mock needs python3"), requests };
        let url = format!("http://127.0.0.1:{}", wait_for_lines(port, 1)[0]);

        let installed = env::var_os("TRIBE_TEST_AGENTS").expect("run these tests with ci/agents");
        let program = PathBuf::from(installed).join(agent).join("bin").join(agent);
        symlink(program, sandbox.join("bin").join(agent)).unwrap();
        sandbox.set_env("SHELL", sandbox.join("bin/bash"));
        if agent == "claude" {
            aim_claude(sandbox, &url)
        } else {
            aim_codex(sandbox, &url)
        }
        mock
    }

    /// Those that took a step, each with its time `t`, its `step` and its `body`.
    pub fn requests(&self) -> Vec<Value> {
        let all = read_lines(&self.requests).into_iter();
        let all = all.map(|line| serde_json::from_str::<Value>(&line).unwrap());
        all.filter(|request| request["step"] != serde_json::json!({"text": "ok"}))
            .filter(|request| request["step"]["status"] != 404)
            .collect()
    }

    /// All that the model was told in the `n`th of those requests, counting from 1.
    #[track_caller]
    pub fn heard(&self, n: usize) -> String {
        self.requests()[n - 1]["body"].to_string()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

fn aim_claude(sandbox: &mut Sandbox, url: &str) {
    sandbox.set_env("ANTHROPIC_BASE_URL", url);
    // Only a subscription has usage limits.
    sandbox.set_env("CLAUDE_CODE_OAUTH_TOKEN", "made-up");
    for name in
        ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY"]
    {
        sandbox.set_env(name, "1");
    }
}

fn aim_codex(sandbox: &mut Sandbox, url: &str) {
    symlink(find_program("node").expect("Codex needs node"), sandbox.join("bin/node")).unwrap();
    sandbox.set_env("OPENAI_API_KEY", "made-up");
    let config = format!(
        "model_provider = 'mock'\ncheck_for_update_on_startup = false\n\
         [analytics]\nenabled = false\n\
         [model_providers.mock]\nname = 'mock'\nbase_url = '{url}/v1'\n\
         wire_api = 'responses'\nenv_key = 'OPENAI_API_KEY'\n"
    );
    sandbox.write("home/.codex/config.toml", config);
}
