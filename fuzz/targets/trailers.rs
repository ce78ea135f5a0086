//! A message's trailers do not depend on its line endings, vanish when it is quoted, and name a
//! bounded set of tasks.
#![no_main]

use tribe_supervisor::fuzzed::{BranchProgress, MOST_TASKS};
use tribe_supervisor::fuzzed::{Commit, trailers};

libfuzzer_sys::fuzz_target!(|message: &str| {
    let with_crlf = message.replace('\n', "\r\n");
    assert!(trailers::all(message).eq(trailers::all(&with_crlf)));
    let quoted = format!("Revert\n\n> {}", message.replace('\n', "\n> "));
    assert_eq!(trailers::all(&quoted).next(), None);

    let tasks: Vec<_> = trailers::tasks(message).collect();
    assert!(tasks.iter().all(|task| task.first <= task.last));
    let progress = BranchProgress::of(
        ("A1", &Default::default()),
        &[Commit { message: message.into(), ..Commit::default() }],
        |_| false,
    );
    for number in progress.done.first().into_iter().chain(progress.done.last()).copied() {
        assert!(number <= MOST_TASKS);
        assert!(tasks.iter().any(|task| (task.first..=task.last).contains(&Some(number))));
    }
});
