//! The trees of a card. It has several when a turn is woken while an earlier turn's jobs run on.

use std::io;

use crate::home::{Home, file};
use crate::tree::{Site, Tree};

/// Where the card's next command can start without disturbing a tree that is still running.
pub fn free_site(home: &Home, card: &str) -> io::Result<Site> {
    let mut name = card.to_owned();
    for number in 2.. {
        if !home.attempt_dir(&name).is_dir() || is_free(&Site::of_attempt(home, &name)) {
            break;
        }
        name = format!("{card}/{number}");
    }
    file::create_folder(&home.attempt_dir(&name))?;
    Ok(Site::of_attempt(home, &name))
}

/// Every tree that the card's attempts have started and not replaced, live or not.
pub fn trees(home: &Home, card: &str) -> Vec<Tree> {
    let names = std::iter::once(card.to_owned()).chain((2..).map(|n| format!("{card}/{n}")));
    let names = names.take_while(|name| home.attempt_dir(name).is_dir());
    let sites = names.map(|name| Site::of_attempt(home, &name)).filter(Site::was_used);
    sites.filter_map(|site| Tree::find(&site).ok()).collect()
}

fn is_free(site: &Site) -> bool {
    !site.was_used() || Tree::find(site).is_ok_and(|tree| tree.is_empty().unwrap_or(false))
}
