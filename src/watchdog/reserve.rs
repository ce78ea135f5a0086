//! Descriptors kept back, so that a watchdog that can open no more can still stop its tree.

use std::fs::File;

/// Enough to run git with three pipes while the tree is listed.
const COUNT: usize = 16;

pub struct Reserve(Vec<File>);

impl Reserve {
    pub fn take() -> Self {
        Self(std::iter::repeat_with(spare).take(COUNT).flatten().collect())
    }

    pub fn release(&mut self) {
        self.0.clear();
    }

    /// Releases the reserve if it must. With no descriptor, every process would read as gone.
    pub fn can_open_files(&mut self) -> bool {
        let has_some = || [spare(), spare(), spare(), spare()].iter().all(Option::is_some);
        has_some() || {
            self.release();
            has_some()
        }
    }
}

fn spare() -> Option<File> {
    File::open("/dev/null").ok()
}
