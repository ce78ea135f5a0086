//! The part of GitHub's REST API that the queue uses.

mod access;
mod http;
mod limits;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use ureq::http::Method;

pub use access::{Access, RepoName, TOKEN_VARIABLES};
pub use http::ApiError;
use http::Http;

use crate::clock::Time;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub state: String,
    pub created_at: Time,
    pub labels: Vec<Label>,
    pub assignees: Option<Vec<User>>,
    pub pull_request: Option<PullRequestMark>,
}

/// An issue with its text, which a listing of thousands is better kept without.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FullIssue {
    #[serde(flatten)]
    pub issue: Issue,
    pub title: String,
    pub body: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PullRequestMark {}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Label {
    Name(String),
    Object { name: String },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct User {
    pub login: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comment {
    pub id: u64,
    #[serde(default)]
    pub body: String,
    pub user: Option<User>,
    pub updated_at: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub state: String,
    pub html_url: String,
    pub head: Head,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Head {
    pub sha: String,
}

#[derive(Serialize)]
pub struct NewPullRequest<'a> {
    pub title: &'a str,
    pub body: &'a str,
    pub head: &'a str,
    pub base: &'a str,
}

impl Issue {
    /// GitHub's labels ignore letter case.
    pub fn has_label(&self, wanted: &str) -> bool {
        let wanted = wanted.to_lowercase();
        self.labels
            .iter()
            .any(|(Label::Name(name) | Label::Object { name })| name.to_lowercase() == wanted)
    }
}

/// One repository on GitHub.
pub struct GitHub {
    http: Http,
    pub repo: RepoName,
}

impl GitHub {
    pub fn new(access: Access, repo: RepoName) -> Self {
        GitHub { http: Http::new(access), repo }
    }

    pub fn without_token(&self, text: &str) -> String {
        self.http.access.without_token(text)
    }

    /// Forgets the cached replies that nothing has asked for since the last call.
    pub fn trim_cache(&mut self) {
        self.http.trim_cache();
    }

    pub fn own_login(&mut self) -> Result<String, ApiError> {
        self.http.get("/user").map(|user: User| user.login)
    }

    pub fn open_issues(&mut self, label: &str) -> Result<Vec<Issue>, ApiError> {
        let query = format!("state=open&labels={}&sort=created&direction=asc", encode(label));
        self.http.list(&self.path("issues"), &query)
    }

    /// `None` if it was deleted, or transferred to another repository.
    pub fn issue(&mut self, number: u64) -> Result<Option<FullIssue>, ApiError> {
        let issue: Option<FullIssue> =
            unless_missing(self.http.get(&self.path(format!("issues/{number}"))))?;
        Ok(issue.filter(|found| found.issue.number == number))
    }

    pub fn comments(&mut self, issue: u64) -> Result<Vec<Comment>, ApiError> {
        let path = self.path(format!("issues/{issue}/comments"));
        Ok(unless_missing(self.http.list(&path, ""))?.unwrap_or_default())
    }

    pub fn add_comment(&mut self, issue: u64, body: &str) -> Result<Comment, ApiError> {
        self.http.write(
            Method::POST,
            &self.path(format!("issues/{issue}/comments")),
            Some(json!({"body": body})),
        )
    }

    pub fn edit_comment(&mut self, id: u64, body: &str) -> Result<(), ApiError> {
        self.change(Method::PATCH, format!("issues/comments/{id}"), Some(json!({"body": body})))
    }

    pub fn delete_comment(&mut self, id: u64) -> Result<(), ApiError> {
        self.change(Method::DELETE, format!("issues/comments/{id}"), None)
    }

    pub fn add_label(&mut self, issue: u64, label: &str) -> Result<(), ApiError> {
        let path = self.path(format!("issues/{issue}/labels"));
        let labels = self.http.write(Method::POST, &path, Some(json!({"labels": [label]})))?;
        // Its absence will later be read as a person's decision, so a mere 200 is not enough.
        let applied = Issue { labels, ..Issue::default() }.has_label(label);
        applied
            .then_some(())
            .ok_or_else(|| ApiError::Rejected(format!("GitHub did not apply the label {label}")))
    }

    pub fn remove_label(&mut self, issue: u64, label: &str) -> Result<(), ApiError> {
        self.change(Method::DELETE, format!("issues/{issue}/labels/{}", encode(label)), None)
    }

    pub fn unassign(&mut self, issue: u64, login: &str) -> Result<(), ApiError> {
        self.change(
            Method::DELETE,
            format!("issues/{issue}/assignees"),
            Some(json!({"assignees": [login]})),
        )
    }

    /// Open or not. `head` is `OWNER:BRANCH`.
    pub fn pull_requests_from(&mut self, head: &str) -> Result<Vec<PullRequest>, ApiError> {
        self.http.list(&self.path("pulls"), &format!("state=all&head={}", encode(head)))
    }

    pub fn open_pull_request(&mut self, request: &NewPullRequest) -> Result<PullRequest, ApiError> {
        self.http.write(Method::POST, &self.path("pulls"), Some(json!(request)))
    }

    fn change(
        &mut self,
        method: Method,
        path: String,
        body: Option<serde_json::Value>,
    ) -> Result<(), ApiError> {
        self.http.write(method, &self.path(path), body).map(|_: IgnoredAny| ())
    }

    fn path(&self, rest: impl std::fmt::Display) -> String {
        format!("/repos/{}/{rest}", self.repo)
    }
}

pub fn unless_missing<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(ApiError::Missing(_)) => Ok(None),
        other => other.map(Some),
    }
}

fn encode(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}
