//! Where GitHub is, which repository is meant, and the token.

use std::net::IpAddr;
use std::process::Command;
use std::str::FromStr;
use std::time::Duration;
use std::{env, fmt};

use ureq::http::Uri;

use crate::refusal::Refusal;

/// Where the token is looked for, in order, before `gh auth token`.
pub const TOKEN_VARIABLES: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];

const PUBLIC_API: &str = "https://api.github.com";
const GH_DEADLINE: Duration = Duration::from_secs(30);

/// It implements neither `Debug` nor `Serialize`, so the token cannot slip into a log or a file.
pub struct Access {
    pub address: String,
    token: String,
}

impl Access {
    /// `earlier` is the address that the campaign has used so far. A resume from a shell without
    /// `GITHUB_API_URL` must not send an enterprise's token to github.com.
    pub fn find(given: Option<&str>, earlier: Option<&str>) -> Result<Self, Refusal> {
        let address = variable("GITHUB_API_URL");
        let address = given
            .or(address.as_deref())
            .or(earlier)
            .unwrap_or(PUBLIC_API)
            .trim_end_matches('/')
            .to_owned();
        let host = host_of(&address).ok_or_else(|| {
            Refusal::new(
                "GITHUB_API_URL is not an https address, nor an http one on this machine",
                format!("set it to the root of the API, such as {PUBLIC_API}"),
            )
        })?;
        let token =
            TOKEN_VARIABLES.iter().find_map(|name| variable(name)).or_else(|| ask_gh(&host));
        let token = token
            .filter(|token| token.bytes().all(|byte| byte.is_ascii_graphic()))
            .ok_or_else(|| {
                Refusal::new(
                    "there is no usable GitHub token",
                    "set GH_TOKEN or GITHUB_TOKEN, or run `gh auth login`",
                )
            })?;
        Ok(Access { address, token })
    }

    pub fn without_token(&self, text: &str) -> String {
        text.replace(&self.token, "[token]")
    }

    pub(super) fn authorization(&self) -> String {
        format!("Bearer {}", self.token)
    }

    /// Whether the token may be sent to a URL that a reply has named.
    pub(super) fn covers(&self, url: &str) -> bool {
        url.strip_prefix(&self.address).is_some_and(|rest| rest.starts_with('/'))
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The host of an address to which a token can travel unread, and which can itself be saved.
fn host_of(address: &str) -> Option<String> {
    let uri: Uri = address.parse().ok()?;
    let host = uri.host()?;
    let local = host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    let private = uri.scheme_str()? == "https" || (uri.scheme_str()? == "http" && local);
    (private && !address.contains('@')).then(|| host.to_owned())
}

fn ask_gh(api_host: &str) -> Option<String> {
    let mut gh = Command::new("gh");
    gh.args(["auth", "token"]).env("GH_HOST", api_host.trim_start_matches("api."));
    let output = platform::subprocess::run(&mut gh, &[], GH_DEADLINE).ok()?;
    let token = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    (output.status.success() && !token.is_empty()).then_some(token)
}

/// `OWNER/REPO`, of characters that need no escaping in a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RepoName {
    pub owner: String,
    name: String,
}

impl RepoName {
    /// The last two parts of a git remote's URL.
    pub fn of_remote(url: &str) -> Option<Self> {
        let url = url.trim_end_matches('/');
        let mut parts = url.strip_suffix(".git").unwrap_or(url).rsplit(['/', ':']);
        let (name, owner) = (parts.next()?, parts.next()?);
        format!("{owner}/{name}").parse().ok()
    }
}

impl FromStr for RepoName {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let is_name = |part: &str| {
            !part.trim_matches('.').is_empty()
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        match text.split_once('/') {
            Some((owner, name)) if is_name(owner) && is_name(name) => {
                Ok(RepoName { owner: owner.to_owned(), name: name.to_owned() })
            }
            _ => Err(Refusal::new(
                format!("{text:?} does not name a GitHub repository"),
                "write it as OWNER/REPO",
            )),
        }
    }
}

impl fmt::Display for RepoName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_names_its_repository() {
        for url in [
            "git@github.com:acme/a.b.git",
            "https://github.com/acme/a.b/",
            "ssh://git@host:22/acme/a.b.git",
        ] {
            assert_eq!(RepoName::of_remote(url).unwrap().to_string(), "acme/a.b");
        }
        for name in ["acme", "acme/..", "acme/a/b", "acme/a?b", "/a"] {
            assert!(name.parse::<RepoName>().is_err(), "{name}");
        }
    }

    #[test]
    fn the_token_travels_only_to_the_api_and_only_in_private() {
        for address in ["https://git.example/api/v3", "http://127.0.0.1:80", "http://[::1]:80"] {
            assert!(host_of(address).is_some(), "{address}");
        }
        for address in ["http://git.example", "git.example", "https://me:secret@git.example"] {
            assert!(host_of(address).is_none(), "{address}");
        }
        let access = Access { address: "https://git.example".into(), token: "t".into() };
        assert!(access.covers("https://git.example/repositories/1/issues?page=2"));
        assert!(!access.covers("https://git.example.invalid/issues"));
    }
}
