//! The built-in runner: cards, plans, briefs and attempts.

pub mod plan;
