//! A log line as a person would want to read it.

use serde_json::Value;

use super::event::elements;
use super::reset;
use super::wording::printable;

const OUTPUT_LINES_SHOWN: usize = 4;

/// One log line as lines that are safe to print: an agent's words, its tool calls and the start of
/// their output. Bookkeeping gives none, and a line that no agent wrote is passed through.
pub fn render(line: &[u8]) -> Vec<String> {
    let line = String::from_utf8_lossy(line);
    let event = serde_json::from_str(&line).ok().and_then(|event| describe(&event));
    match event {
        Some(pieces) => pieces
            .iter()
            .flat_map(|piece| piece.lines())
            .map(|line| printable(line).into_owned())
            .collect(),
        None => {
            vec![printable(line.trim_end().rsplit('\r').next().unwrap_or_default()).into_owned()]
        }
    }
}

fn describe(event: &Value) -> Option<Vec<String>> {
    let described = match event["type"].as_str()? {
        "assistant" | "user" => {
            return Some(elements(&event["message"]["content"]).filter_map(block).collect());
        }
        "system" => system(event),
        "rate_limit_event" => rate_limit(&event["rate_limit_info"]),
        "result" => Some(result(event)),
        "thread.started" => Some(format!("* session {}", text(&event["thread_id"]))),
        "item.started" => {
            event["item"]["command"].as_str().map(|command| tool_call("shell", command))
        }
        "item.completed" => item(&event["item"]),
        "turn.completed" => Some("* finished".to_owned()),
        "turn.failed" => Some(format!("! failed: {}", text(&event["error"]["message"]))),
        "error" => Some(format!("! {}", event["message"].as_str()?)),
        "turn.started" | "item.updated" => None,
        _ if event["session_id"].is_string() => None,
        _ => return None,
    };
    Some(described.into_iter().collect())
}

fn block(block: &Value) -> Option<String> {
    match block["type"].as_str()? {
        "text" => Some(text(&block["text"]).to_owned()),
        "tool_use" => {
            let keys = ["command", "file_path", "pattern", "url", "query", "description"];
            let target = keys.iter().find_map(|key| block["input"][key].as_str());
            Some(tool_call(text(&block["name"]), target.unwrap_or_default()))
        }
        "tool_result" => {
            Some(output(block["content"].as_str().unwrap_or(text(&block["content"][0]["text"]))))
        }
        _ => None,
    }
}

fn system(event: &Value) -> Option<String> {
    match event["subtype"].as_str()? {
        "init" => {
            Some(format!("* session {} ({})", text(&event["session_id"]), text(&event["model"])))
        }
        "api_retry" => Some(format!(
            "! {}: retry {} of {}",
            text(&event["error"]),
            event["attempt"],
            event["max_retries"]
        )),
        "task_started" => {
            Some(format!("* background job started: {}", text(&event["description"])))
        }
        "task_notification" => Some(format!(
            "* background job {}: {}",
            text(&event["status"]),
            text(&event["summary"])
        )),
        _ => None,
    }
}

fn rate_limit(info: &Value) -> Option<String> {
    let reset = info["resetsAt"].as_i64().and_then(reset::from_epoch);
    let reset = reset.map(|at| format!("; resets at {at}")).unwrap_or_default();
    match info["status"].as_str()? {
        "rejected" if info["isUsingOverage"] == true => {
            Some(format!("* quota spent, using overage{reset}"))
        }
        "rejected" => Some(format!("! request rejected{reset}")),
        _ => Some(format!("* {:.0}% of quota used{reset}", info["utilization"].as_f64()? * 100.0)),
    }
}

fn result(event: &Value) -> String {
    if event["is_error"] == true {
        return format!(
            "! failed: {}",
            event["result"].as_str().unwrap_or(text(&event["errors"][0]))
        );
    }
    match event["total_cost_usd"].as_f64() {
        Some(cost) => format!("* finished (${cost:.2} in this session)"),
        None => "* finished".to_owned(),
    }
}

fn item(item: &Value) -> Option<String> {
    match item["type"].as_str()? {
        "agent_message" => Some(text(&item["text"]).to_owned()),
        "command_execution" => Some(output(text(&item["aggregated_output"]))),
        "file_change" => {
            let paths: Vec<_> =
                elements(&item["changes"]).map(|change| text(&change["path"])).collect();
            Some(tool_call("edit", &paths.join(" ")))
        }
        "mcp_tool_call" => Some(tool_call(text(&item["server"]), text(&item["tool"]))),
        "error" => Some(format!("! {}", text(&item["message"]))),
        _ => None,
    }
}

fn tool_call(tool: &str, target: &str) -> String {
    format!("> {tool}: {:.200}", target.lines().next().unwrap_or_default())
}

fn output(output: &str) -> String {
    let mut lines = output.lines();
    let mut shown: Vec<_> =
        lines.by_ref().take(OUTPUT_LINES_SHOWN).map(|line| format!("  {line:.200}")).collect();
    shown.extend(
        Some(lines.count()).filter(|more| *more > 0).map(|more| format!("  … {more} more")),
    );
    shown.join("\n")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
