//! Reads PNG files for the benchmark. Each line of the input is a JSON list of a file and the labels to look for, or
//! `null` to start afresh. Each line of the output has the time, what was read, and where each label was found.

use deskglove_model::Budget;
use deskglove_model::image::Bitmap;
use deskglove_model::ocr::{Likeness, Phrase};
use deskglove_ocr::Recognizer;
use serde_json::json;
use std::error::Error;
use std::path::PathBuf;
use std::time::{Duration, Instant};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("name the models' folder")?);
    let (mut recognizer, budget) = (Recognizer::new(folder.clone()), Budget::new(Duration::from_secs(3600)));
    for line in std::io::stdin().lines() {
        let Some((file, labels)): Option<(PathBuf, Vec<String>)> = serde_json::from_str(&line?)? else {
            recognizer = Recognizer::new(folder.clone());
            continue;
        };
        let (image, began) = (Bitmap::decode(&std::fs::read(file)?)?, Instant::now());
        let phrases = recognizer.read(&image, &budget)?.phrases;
        let seconds = began.elapsed().as_secs_f64();
        let places = |label: &String| -> Vec<_> {
            phrases.iter().filter(|phrase| phrase.is_named(label) == Some(Likeness::Sure)).map(Phrase::rect).collect()
        };
        println!(
            "{}",
            json!({"seconds": seconds, "found": Vec::from_iter(labels.iter().map(places)), "phrases": phrases})
        );
    }
    Ok(())
}
