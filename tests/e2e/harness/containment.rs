//! Running one test under each kind of containment.

use std::io::{self, Write};
use std::{env, thread};

use super::cgroup::Cgroup;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Containment {
    Cgroup,
    Subreaper,
    Scan,
}

impl Containment {
    /// The value of `--containment`, and of `evidence`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cgroup => "cgroup",
            Self::Subreaper => "subreaper",
            Self::Scan => "scan",
        }
    }

    /// Whether a test of this containment can run here. If it cannot, it has said so.
    pub fn testable(self) -> bool {
        let missing = match self {
            Self::Cgroup if !Cgroup::writable() => "a writable cgroup",
            Self::Subreaper if env::consts::OS != "linux" => "Linux",
            _ => return true,
        };
        skip(missing);
        false
    }
}

/// Says that the current test cannot run for want of something. Under Linux CI that is a failure.
pub fn skip(needs: &str) {
    let test = thread::current().name().unwrap_or_default().to_owned();
    let must_run = env::var_os("CI").is_some() && env::consts::OS == "linux";
    assert!(!must_run, "{test} needs {needs}, and under CI it must run");
    // The test runner would swallow an `eprintln!`.
    _ = writeln!(io::stderr(), "skipped: {test} needs {needs}");
}

/// Makes a test for each containment, or for those listed, from a `fn name(sandbox: Sandbox)`.
macro_rules! under_each_containment {
    ($name:ident) => {
        under_each_containment!($name: cgroup, subreaper, scan);
    };
    ($name:ident: $($kind:ident),+) => {
        mod $name {
            $(
                #[test]
                fn $kind() {
                    let containment = under_each_containment!(@ $kind);
                    if let Some(sandbox) = $crate::harness::Sandbox::under(containment) {
                        super::$name(sandbox);
                    }
                }
            )+
        }
    };
    (@ cgroup) => { $crate::harness::Containment::Cgroup };
    (@ subreaper) => { $crate::harness::Containment::Subreaper };
    (@ scan) => { $crate::harness::Containment::Scan };
}
