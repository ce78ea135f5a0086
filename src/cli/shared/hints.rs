//! The commands that tribe suggests, as short as they can be for a person who reads them in this
//! shell. JSON, files and notifications are read elsewhere, and keep their `--home`.

use std::cell::OnceCell;
use std::sync::{Mutex, PoisonError};

use super::select::Selection;
use crate::home::Home;

/// The campaign that the command is about and, once a hint has needed them, the options that choose
/// it from here.
static CHOSEN: Mutex<Option<(Home, OnceCell<String>)>> = Mutex::new(None);

pub fn are_about(home: &Home) {
    *CHOSEN.lock().unwrap_or_else(PoisonError::into_inner) = Some((home.clone(), OnceCell::new()));
}

/// Only for tribe's own words. What an agent has said or committed is shown as it is.
pub fn shortened(hint: &str) -> String {
    let chosen = CHOSEN.lock().unwrap_or_else(PoisonError::into_inner);
    let Some((home, options)) = &*chosen else { return hint.to_owned() };
    let shortest = || Selection::shortest_name(home).unwrap_or_else(|| home.option());
    hint.replace(&home.option(), options.get_or_init(shortest))
}

/// As [`Home::command`].
pub fn command(home: &Home, words: &str) -> String {
    shortened(&home.command(words))
}
