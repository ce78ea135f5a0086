//! The values that must not leave a campaign's home: those of `--env`, of an agent's `env`, of the
//! variables that look like credentials, and the addresses of `--notify-url`.

use serde_json::Value;

use super::Home;
use super::cards::Cards;
use super::launch::Launch;
use crate::config::agents::{names_a_credential, password_in};
use crate::config::webhook::Webhook;
use crate::diagnostics::LogError;
pub use crate::text::MASK;

/// A shorter value, such as that of `CI=1`, would be found in any text.
const SHORTEST_CREDENTIAL: usize = 4;
const SHORTEST_OTHER: usize = 6;
/// A value of this length does not turn up in a commit by chance.
const SHORTEST_UNMISTAKABLE: usize = 12;

/// The keys under which JSON has other people's words. The rest are names, times and paths.
const FREE_TEXT_KEYS: [&str; 16] = [
    "command",
    "description",
    "detail",
    "repeated",
    "error",
    "from",
    "lastWords",
    "message",
    "reason",
    "responses",
    "runnerCommand",
    "subject",
    "summary",
    "text",
    "title",
    "to",
];

/// It implements neither `Debug` nor `Serialize`.
#[derive(Default)]
pub struct Secrets {
    /// Longest first, each with whether it is a credential.
    values: Vec<(String, bool)>,
    /// They are masked under any key of JSON.
    webhooks: Vec<Webhook>,
}

impl Secrets {
    /// If the launch cannot be read, our own environment is all that is known.
    pub fn of(home: &Home) -> Self {
        Self::of_launch(home, Launch::read(home).or_log("read the launch").flatten().as_ref())
    }

    pub fn of_launch(home: &Home, launch: Option<&Launch>) -> Self {
        let inherited = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let given =
            launch.map(|it| [it.options.env.clone(), it.options.agents_variables()].concat());
        let mut secrets = Self::among(&given.unwrap_or_default(), inherited);
        secrets.webhooks = launch.map(Launch::known_webhooks).unwrap_or_default();
        secrets
            .values
            .extend(secrets.webhooks.iter().flat_map(Webhook::secrets).map(|it| (it, true)));
        secrets.values.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        if !secrets.values.is_empty() {
            // The commands that we print are made of these.
            let cards =
                Cards::read(home).or_log("read the cards").flatten().unwrap_or_default().cards;
            let places = [home.path()].into_iter().chain(launch.map(|it| it.repo.as_path()));
            let mut public: Vec<_> =
                places.map(|path| path.to_string_lossy().into_owned()).collect();
            public.extend(
                cards.into_iter().flat_map(|(id, card)| card.branch.or(Some(id.to_string()))),
            );
            secrets.values.retain(|(value, _)| {
                !is_a_file(value) && !public.iter().any(|name| name.contains(value))
            });
        }
        secrets
    }

    /// Those in the environment of a process that tribe did not launch.
    pub fn of_process(pid: platform::Pid) -> Self {
        let mut secrets = Self::among(&[], platform::process::variables(pid).into_iter());
        secrets.values.retain(|(value, _)| !is_a_file(value));
        secrets
    }

    fn among(
        given: &[(String, String)],
        inherited: impl Iterator<Item = (String, String)>,
    ) -> Self {
        let given = given.iter().cloned().map(|variable| (variable, true));
        let mut values = Vec::new();
        for ((name, value), is_given) in given.chain(inherited.map(|variable| (variable, false))) {
            let is_credential = names_a_credential(&name);
            if is_credential || is_given {
                values.extend(value.lines().map(|line| (line.trim().to_owned(), is_credential)));
            }
            values.extend(password_in(&value).map(|password| (password.to_owned(), true)));
        }
        values.retain(|(value, is_credential)| {
            let shortest = if *is_credential { SHORTEST_CREDENTIAL } else { SHORTEST_OTHER };
            value.len() >= shortest && !["true", "false", "none"].contains(&value.as_str())
        });
        values.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        Self { values, webhooks: Vec::new() }
    }

    /// Text that was cut short, and so ends in `…`, may end in the start of a secret.
    pub fn mask(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (value, _) in &self.values {
            if text.contains(value) {
                text = text.replace(value, MASK);
            }
        }
        let without_a_start = |piece: &str| {
            let Some(before) = piece.strip_suffix('…') else { return piece.to_owned() };
            let starts = self.values.iter().flat_map(|(value, _)| {
                (SHORTEST_CREDENTIAL..value.len()).rev().filter_map(|end| value.get(..end))
            });
            let rest = starts.filter_map(|start| before.strip_suffix(start)).next();
            rest.map_or_else(|| piece.to_owned(), |rest| format!("{rest}{MASK}…"))
        };
        text.split_inclusive('…').map(without_a_start).collect()
    }

    pub fn mask_json(&self, json: &mut Value) {
        self.mask_within(json, false);
    }

    fn mask_within(&self, json: &mut Value, is_free_text: bool) {
        match json {
            Value::String(text)
                if is_free_text || self.webhooks.iter().any(|it| it.is_in(text)) =>
            {
                *text = self.mask(text)
            }
            Value::Array(items) => {
                items.iter_mut().for_each(|it| self.mask_within(it, is_free_text))
            }
            Value::Object(fields) => {
                for (key, value) in fields {
                    self.mask_within(value, FREE_TEXT_KEYS.contains(&key.as_str()));
                }
            }
            _ => {}
        }
    }

    /// The credentials that are long enough to be told from ordinary text.
    pub fn unmistakable(&self) -> impl Iterator<Item = &str> {
        let all = self.values.iter().filter(|(_, is_credential)| *is_credential);
        all.map(|(value, _)| value.as_str()).filter(|value| value.len() >= SHORTEST_UNMISTAKABLE)
    }
}

fn is_a_file(value: &str) -> bool {
    value.starts_with('/') && std::path::Path::new(value).exists()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(given: &[(&str, &str)], inherited: &[(&str, &str)]) -> Secrets {
        let owned = |(name, value): &(&str, &str)| ((*name).to_owned(), (*value).to_owned());
        Secrets::among(&Vec::from_iter(given.iter().map(owned)), inherited.iter().map(owned))
    }

    #[test]
    fn given_values_and_credentials_are_masked_and_nothing_else() {
        let inherited = [
            ("PGPASSWORD", "pass1"),
            ("npm_token", "pass2"),
            ("DATABASE_URL", "postgres://me:pass3@db/shop"),
            ("DEPLOY_KEY", "line-one\nline-two"),
            ("GIT_AUTHOR_NAME", "Somebody"),
            ("MAX_TOKENS", "100000"),
        ];
        let secrets = secrets(&[("CI", "1"), ("DB", "given-value")], &inherited);
        let masked = secrets.mask("pass1 pass2 pass3 line-two given-value; Somebody 100000 1");
        assert_eq!(masked, format!("{}; Somebody 100000 1", [MASK; 5].join(" ")));
    }

    #[test]
    fn a_secret_that_was_cut_short_is_masked() {
        let secrets = secrets(&[("A", "sécret-value")], &[]);
        assert_eq!(secrets.mask("it is sécret-v… or so…"), "it is [hidden]… or so…");
    }
}
