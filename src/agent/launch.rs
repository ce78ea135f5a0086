//! What is worth knowing about an agent before it starts.

use std::path::Path;

/// Variables through which agents authenticate. Their names may be saved; their values never are.
pub const CREDENTIAL_VARIABLES: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "AWS_ACCESS_KEY_ID",
    "AWS_BEARER_TOKEN_BEDROCK",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "OPENAI_API_KEY",
    "CODEX_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "GH_TOKEN",
    "GITHUB_TOKEN",
];

/// A warning if `argv` runs `claude -p` in a way that hides its progress and cost.
pub fn launch_warning(argv: &[String]) -> Option<String> {
    let is_claude =
        |word: &String| Path::new(word).file_name().is_some_and(|name| name == "claude");
    let flags = &argv[argv.iter().position(is_claude)? + 1..];
    let has = |flag: &str| flags.iter().any(|word| word == flag);
    let streams = has("--output-format=stream-json")
        || flags.windows(2).any(|pair| pair == ["--output-format", "stream-json"]);
    let missing = match (streams, has("--verbose")) {
        (true, true) => return None,
        (true, false) => "--verbose",
        (false, true) => "--output-format stream-json",
        (false, false) => "--output-format stream-json --verbose",
    };
    (has("-p") || has("--print")).then(|| {
        format!(
            "tribe cannot follow this `claude -p`'s output and cost as it works: add `{missing}`"
        )
    })
}
