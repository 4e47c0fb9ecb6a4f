//! Puts phrases into lines, and lines into a page of text.

use super::Phrase;
use crate::Rect;

/// These keep a far-off word from filling the page with blanks.
const MAX_SPACES: usize = 200;
const MAX_BLANK_LINES: usize = 2;

/// Returns the lines from top to bottom, each with its phrases from left to right.
pub fn in_reading_order(mut phrases: Vec<Phrase>) -> Vec<Vec<Phrase>> {
    phrases.sort_by_cached_key(|phrase| phrase.rect().center().y);
    let mut lines: Vec<(Rect, Vec<Phrase>)> = Vec::new();
    for phrase in phrases {
        let rect = phrase.rect();
        match lines.last_mut() {
            Some((first, line)) if first.shared_rows(&rect) >= (first.height().min(rect.height()) + 1) / 2 => {
                line.push(phrase)
            }
            _ => lines.push((rect, vec![phrase])),
        }
    }
    lines.iter_mut().for_each(|(_, line)| line.sort_by_cached_key(|phrase| phrase.rect().left));
    lines.into_iter().map(|(_, line)| line).collect()
}

/// Writes the lines as they are laid out, so that a terminal keeps its indents, its columns and its empty lines.
pub fn page_text(lines: &[Vec<Phrase>]) -> String {
    let phrases = || lines.iter().flatten();
    let margin = phrases().map(|phrase| phrase.rect().left).min().unwrap_or(0);
    let width: f64 = phrases().map(|phrase| f64::from(phrase.rect().width()) + 1.5).sum();
    let pitch = width / phrases().map(|phrase| phrase.text().chars().count()).sum::<usize>().max(1) as f64;
    let middles: Vec<_> = lines.iter().filter_map(|line| Some(f64::from(line.first()?.rect().center().y))).collect();
    let mut steps: Vec<_> = middles.windows(2).map(|pair| pair[1] - pair[0]).collect();
    steps.sort_by(f64::total_cmp);
    let line_height = steps.get(steps.len() / 3).map_or(1.0, |step| step.max(1.0));

    let mut text = String::new();
    for (number, (line, middle)) in lines.iter().zip(&middles).enumerate() {
        if number > 0 {
            let breaks = ((middle - middles[number - 1]) / line_height).round() as usize;
            text += &"\n".repeat(breaks.clamp(1, MAX_BLANK_LINES + 1));
        }
        let mut end = None;
        for phrase in line {
            let spaces = (f64::from(phrase.rect().left.saturating_sub(end.unwrap_or(margin))) / pitch + 0.25) as usize;
            text += &" ".repeat(spaces.clamp(usize::from(end.is_some()), MAX_SPACES));
            text += &phrase.text();
            end = Some(phrase.rect().right);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ocr::sample_phrase;

    #[test]
    fn a_terminal_keeps_its_lines_indents_and_columns() {
        let cells = [(12, 1, "two"), (0, 0, "one line"), (4, 1, "in"), (0, 4, "$"), (0, 2, "three")];
        let phrases = cells.map(|(column, row, text)| sample_phrase(100 + 8 * column, 16 * row, text));
        assert_eq!(page_text(&in_reading_order(phrases.into())), "one line\n    in     two\nthree\n\n$");
    }
}
