//! Runs the two neural networks: one detects where text is, and one recognises the characters of a line.

use crate::components::connected;
use crate::models::{DETECTION, Model as ModelFile, RECOGNITION};
use crate::strip::Strip;
use deskglove_model::ocr::lookalike;
use deskglove_model::{Error, Rect, Result};
use fast_image_resize::images::{Image, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer};
use rten::{Model, ModelOptions, RunOptions, ThreadPool, op_registry};
use rten_tensor::prelude::*;
use rten_tensor::{NdTensor, NdTensorViewMut};
use std::path::Path;
use std::sync::Arc;

const MAX_THREADS: usize = 8;
const LINE_HEIGHT: usize = 48;
/// The recognition model names one character for each this many columns.
const STRIDE: usize = 8;
/// Lines are padded to a multiple of this, so that many have the same width and run as one batch.
const WIDTH_UNIT: usize = 32;
/// A line is narrowed to this share of its width. The time falls with the width, and the model reads it as well.
const SQUEEZE: f32 = 0.75;
pub const MAX_LINE_WIDTH: usize = 4096;
/// A runner-up with at least this probability is plausible.
const PLAUSIBLE: f32 = 0.05;
/// A larger area is shrunk for detection, which bounds its memory and time.
const MAX_DETECTED_PIXELS: f32 = 800_000.0;
const DETECTION_UNIT: usize = 32;
const IS_TEXT: f32 = 0.3;
/// The model marks a shrunken core of each line, which grows back by this share of its area over its perimeter.
const UNCLIP_RATIO: f32 = 1.6;

/// One recognised character other than a space.
#[derive(Clone, Copy)]
pub struct Glyph {
    pub best: char,
    pub alternative: char,
    pub confidence: f32,
    /// The probability that a space comes before it.
    pub space_before: f32,
    /// About where its middle is, in the strip's columns.
    pub x: f32,
}

pub struct Networks {
    detection: Model,
    recognition: Model,
    /// The character of each output class. The first class means that there is none.
    alphabet: Vec<char>,
    pub pool: Arc<ThreadPool>,
    pub threads: usize,
}

fn failure(error: impl std::fmt::Display) -> Error {
    Error::failed(format!("text recognition failed: {error}"))
}

fn load(file: &ModelFile, folder: &Path) -> Result<Model> {
    // Only the operators that the two models use are linked, which keeps the program small.
    #[rustfmt::skip]
    let operators = op_registry!(
        Add, AveragePool, BatchNormalization, Concat, Conv, ConvTranspose, Div, Erf, GlobalAveragePool, HardSigmoid,
        Identity, MatMul, MaxPool, Mul, Pow, ReduceMean, Relu, Reshape, Resize, Shape, Sigmoid, Slice, Softmax, Sqrt,
        Squeeze, Sub, Transpose, Unsqueeze
    );
    ModelOptions::with_ops(operators).prepack_weights(true).load(file.read(folder)?).map_err(failure)
}

/// Scales the strip to `width` columns of `input`, which has a plane for each colour, with values from -1 to 1.
fn fill(mut input: NdTensorViewMut<f32, 3>, strip: &Strip, width: usize) -> Result<()> {
    let [_, height, full_width] = input.shape();
    let source = ImageRef::new(strip.width as u32, strip.height as u32, strip.pixels.as_flattened(), PixelType::U8x4);
    let mut scaled = Image::new(width as u32, height as u32, PixelType::U8x4);
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom)).use_alpha(false);
    Resizer::new().resize(&source.map_err(failure)?, &mut scaled, &options).map_err(failure)?;
    for (y, row) in scaled.buffer().as_chunks::<4>().0.chunks(width).enumerate() {
        for (channel, x) in (0..3).flat_map(|channel| (0..full_width).map(move |x| (channel, x))) {
            input[[channel, y, x]] = f32::from(row[x.min(width - 1)][channel]) / 127.5 - 1.0;
        }
    }
    Ok(())
}

fn scaled_width(strip: &Strip) -> usize {
    let width = strip.width as f32 * LINE_HEIGHT as f32 / strip.height as f32;
    ((if strip.keeps_its_width { width } else { width * SQUEEZE }).max(width.min(64.0)) as usize)
        .clamp(STRIDE, MAX_LINE_WIDTH)
}

/// Strips of the same input width can be recognised together.
pub fn input_width(strip: &Strip) -> usize {
    scaled_width(strip).next_multiple_of(WIDTH_UNIT)
}

impl Networks {
    pub fn load(folder: &Path) -> Result<Self> {
        let (detection, recognition) = (load(&DETECTION, folder)?, load(&RECOGNITION, folder)?);
        let listed = recognition.metadata().get("character").ok_or_else(|| failure("the model has no alphabet"))?;
        let characters = listed.lines().map(|line| line.chars().next().unwrap_or(' '));
        let alphabet = ['\0'].into_iter().chain(characters).chain([' ']).collect();
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        Ok(Self { detection, recognition, alphabet, pool: Arc::new(ThreadPool::with_num_threads(threads)), threads })
    }

    fn run<const N: usize>(&self, model: &Model, input: NdTensor<f32, 4>) -> Result<NdTensor<f32, N>> {
        let options = RunOptions::default().with_thread_pool(Some(self.pool.clone()));
        model.run_one(input.into(), Some(options)).map_err(failure)?.try_into().map_err(failure)
    }

    /// The strips must have the same `input_width`.
    pub fn recognize(&self, strips: &[&Strip]) -> Result<Vec<Vec<Glyph>>> {
        let width = strips.first().map_or(0, |strip| input_width(strip));
        let mut input = NdTensor::zeros([strips.len(), 3, LINE_HEIGHT, width]);
        for (number, strip) in strips.iter().enumerate() {
            fill(input.slice_mut(number), strip, scaled_width(strip))?;
        }
        let output = self.run::<3>(&self.recognition, input)?;
        let steps = output.size(1);
        let output = output.into_data();
        let lines = strips.iter().zip(output.chunks(steps * self.alphabet.len()));
        let columns_per_step = |strip: &Strip| (STRIDE as f32) * strip.width as f32 / scaled_width(strip) as f32;
        Ok(lines.map(|(strip, line)| self.decode(line, columns_per_step(strip))).collect())
    }

    /// Takes the likeliest class of each step, and drops blanks and repeats. This is greedy CTC decoding.
    fn decode(&self, probabilities: &[f32], columns_per_step: f32) -> Vec<Glyph> {
        let (mut glyphs, mut previous, mut space_before) = (Vec::<Glyph>::new(), 0, 0.0);
        for (step, classes) in probabilities.chunks(self.alphabet.len()).enumerate() {
            let mut likely: Vec<_> = classes.iter().copied().enumerate().filter(|(_, p)| *p >= PLAUSIBLE).collect();
            likely.sort_by(|one, other| other.1.total_cmp(&one.1));
            let (class, probability) = likely.first().copied().unwrap_or_default();
            let is_rival = |(other, _): &&(usize, f32)| *other != class && *other != 0 && self.alphabet[*other] != ' ';
            let best = self.alphabet[class];
            let alternative = likely.iter().find(is_rival).map_or(best, |(other, _)| self.alphabet[*other]);
            // A character that lies between two steps shares each with the blank, which casts no doubt on it.
            // Nor does a doubt between two that look alike, which is kept as the alternative.
            let alike = likely.iter().skip(1).filter(|(other, _)| lookalike(self.alphabet[*other]) == lookalike(best));
            let confidence = (probability + classes[0] / 2.0 + alike.map(|(_, p)| p).sum::<f32>()).min(1.0);
            space_before = classes[classes.len() - 1].max(space_before);
            let glyph =
                Glyph { best, alternative, confidence, space_before, x: (step as f32 + 0.5) * columns_per_step };
            match glyphs.last_mut() {
                _ if class == 0 || best.is_whitespace() => {}
                Some(last) if class == previous => {
                    *last = Glyph {
                        x: (last.x + glyph.x) / 2.0,
                        space_before: last.space_before,
                        ..if confidence > last.confidence { glyph } else { *last }
                    }
                }
                _ => {
                    glyphs.push(glyph);
                    space_before = 0.0;
                }
            }
            previous = class;
        }
        glyphs
    }

    /// Returns the lines of text in a picture of any kind.
    pub fn detect(&self, picture: &Strip) -> Result<Vec<Rect>> {
        let scale = (MAX_DETECTED_PIXELS / (picture.width as f32 * picture.height as f32)).sqrt().min(1.0);
        let side = |length: i32| ((length as f32 * scale) as usize).max(1).next_multiple_of(DETECTION_UNIT);
        let (width, height) = (side(picture.width), side(picture.height));
        let mut input = NdTensor::zeros([1, 3, height, width]);
        fill(input.slice_mut(0), picture, width)?;
        let map = self.run::<4>(&self.detection, input)?.into_data();
        let stretches = |row: &[f32]| {
            let mut end = 0;
            let runs = row.chunk_by(|one, other| (*one > IS_TEXT) == (*other > IS_TEXT)).map(|run| {
                end += run.len() as i32;
                (run[0] > IS_TEXT).then_some(end - run.len() as i32..end)
            });
            runs.flatten().collect()
        };
        let cores = connected(&map.chunks(width).map(stretches).collect::<Vec<_>>());
        let (across, down) = (picture.width as f32 / width as f32, picture.height as f32 / height as f32);
        let line = |(core, _): (Rect, i64)| {
            let growth =
                (core.area() as f32 * UNCLIP_RATIO / (2 * (core.width() + core.height())) as f32).round() as i32;
            let Rect { left, top, right, bottom } = core.inflate(growth, growth);
            let [left, right] = [left, right].map(|x| (x as f32 * across) as i32);
            let [top, bottom] = [top, bottom].map(|y| (y as f32 * down) as i32);
            Rect { left, top, right, bottom }.intersect(&Rect::at(0, 0, picture.width, picture.height))
        };
        Ok(cores.into_iter().filter(|(core, _)| core.width().min(core.height()) >= 3).filter_map(line).collect())
    }
}
