//! The commands that tribe suggests, as short as they can be for a person who reads them in this
//! shell. JSON, files and notifications are read elsewhere, and keep their `--home`.

use std::cell::LazyCell;
use std::sync::{Mutex, PoisonError};

use super::select::Selection;
use crate::home::Home;

/// The campaign that the command is about, with the options that choose it from here.
type ChosenCampaign = (Home, LazyCell<String, Box<dyn FnOnce() -> String + Send>>);

static CHOSEN: Mutex<Option<ChosenCampaign>> = Mutex::new(None);

pub fn are_about(home: &Home) {
    let named = home.clone();
    let options = Box::new(move || Selection::shortest_name(&named).unwrap_or(named.option()));
    *CHOSEN.lock().unwrap_or_else(PoisonError::into_inner) =
        Some((home.clone(), LazyCell::new(options)));
}

/// Only for tribe's own words. What an agent has said or committed is shown as it is.
pub fn shortened(hint: &str) -> String {
    match &*CHOSEN.lock().unwrap_or_else(PoisonError::into_inner) {
        Some((home, options)) => hint.replace(&home.option(), options),
        None => hint.to_owned(),
    }
}

/// As [`Home::command`].
pub fn command(home: &Home, words: &str) -> String {
    shortened(&home.command(words))
}
