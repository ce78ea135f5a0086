//! Lining text up. A cell is made printable as it is made, so none can be forgotten.

use std::fmt::{self, Display};

use console::{Style, measure_text_width};

use super::text::printable;

#[derive(Clone, Debug, Default)]
pub struct Cell {
    text: String,
    style: Style,
    flush_right: bool,
}

pub fn cell(text: impl Display) -> Cell {
    Cell { text: printable(text), ..Cell::default() }
}

impl Cell {
    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    pub fn right(self) -> Self {
        Self { flush_right: true, ..self }
    }
}

/// Rows in columns. A column that is empty below its heading is left out.
#[derive(Clone, Debug, Default)]
pub struct Sheet {
    headings: Vec<&'static str>,
    rows: Vec<Vec<Cell>>,
}

impl Sheet {
    pub fn with_headings(headings: &[&'static str]) -> Self {
        Self { headings: headings.to_vec(), rows: Vec::new() }
    }

    pub fn row(&mut self, cells: impl Into<Vec<Cell>>) {
        self.rows.push(cells.into());
    }

    /// A label and what it says. An empty label carries on from the row above.
    pub fn fact(&mut self, label: &str, text: impl Display) {
        self.row([cell(label).styled(Style::new().bold()), cell(text)]);
    }

    pub fn facts(&mut self, label: &str, texts: impl IntoIterator<Item = impl Display>) {
        for (index, text) in texts.into_iter().enumerate() {
            self.fact(if index == 0 { label } else { "" }, text);
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let Some(first) = self.rows.first() else { return Vec::new() };
        let headings = self.headings.iter().zip(first).map(|(heading, below)| Cell {
            flush_right: below.flush_right,
            ..cell(heading).styled(Style::new().dim())
        });
        let headings: Vec<_> = headings.collect();
        let width_of = |row: &[Cell], column: usize| {
            row.get(column).map_or(0, |cell| measure_text_width(&cell.text))
        };
        let widths = (0..first.len()).map(|column| {
            let widest = self.rows.iter().map(|row| width_of(row, column)).max().unwrap_or(0);
            if widest == 0 { 0 } else { widest.max(width_of(&headings, column)) }
        });
        let widths: Vec<_> = widths.collect();
        let rows = std::iter::once(&headings).filter(|row| !row.is_empty()).chain(&self.rows);
        rows.map(|row| line(row, &widths)).collect()
    }
}

fn line(row: &[Cell], widths: &[usize]) -> String {
    let shown = row.iter().zip(widths).filter(|(_, width)| **width > 0).map(|(cell, width)| {
        let padding = " ".repeat(width - measure_text_width(&cell.text));
        match (cell.style.apply_to(&cell.text), cell.flush_right) {
            _ if cell.text.is_empty() => padding,
            (text, true) => format!("{padding}{text}"),
            (text, false) => format!("{text}{padding}"),
        }
    });
    shown.collect::<Vec<_>>().join("  ").trim_end().to_owned()
}

impl Display for Sheet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.lines().join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_width_on_screen_and_empty_ones_go() {
        let mut sheet = Sheet::with_headings(&["A", "UNUSED", "N", "REST"]);
        sheet.row([cell("日本"), cell(""), cell(7).right(), cell("x\ny")]);
        sheet.row([cell("abc"), cell(""), cell(100).right(), cell("")]);
        let text = sheet.to_string();
        assert_eq!(
            console::strip_ansi_codes(&text),
            "A       N  REST\n日本    7  x\\ny\nabc   100"
        );
    }
}
