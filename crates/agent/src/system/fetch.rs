//! Fetches a URL from inside the desktop, and turns a page into Markdown.

use deskglove_model::encoding::{Encoding, Reading};
use deskglove_model::protocol::system::{Fetch, Fetched};
use deskglove_model::{Advice, Code, Error, Result, text};
use deskglove_platform::Budget;
use std::collections::HashMap;
use std::io::Read;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use ureq::ResponseExt;
use ureq::tls::{RootCerts, TlsConfig};

const MAX_BYTES: usize = 4_000_000;
const MAX_REDIRECTS: u32 = 10;
/// Deeper pages are refused, because the converter recurses for each level.
const MAX_NESTING: usize = 2000;
const CONVERTER_STACK_BYTES: usize = 256 << 20;
const UNNESTED_TAGS: &str = "area base br col dd dt embed hr img input li link meta option p source td th tr track wbr";

fn tls() -> TlsConfig {
    let builder = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    #[cfg(windows)]
    let builder = builder.provider(ureq::tls::TlsProvider::NativeTls);
    #[cfg(not(windows))]
    #[allow(deprecated, reason = "the post-quantum provider adds minutes of C to every install")]
    let builder = builder.unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    builder.build()
}

/// The settings of a client that trusts the system's certificates.
pub fn web_client() -> ureq::config::ConfigBuilder<ureq::typestate::AgentScope> {
    let config = ureq::Agent::config_builder().tls_config(tls()).max_redirects(MAX_REDIRECTS);
    config.user_agent(concat!("deskglove/", env!("CARGO_PKG_VERSION")))
}

/// Estimates the nesting without parsing, because the parser's time grows with the square of the depth.
fn seems_too_deep(html: &str) -> bool {
    let (mut open, mut depth) = (HashMap::<String, usize>::new(), 0);
    html.split('<').skip(1).any(|tag| {
        let name: String =
            tag.trim_start_matches('/').chars().take_while(char::is_ascii_alphanumeric).take(20).collect();
        let name = name.to_ascii_lowercase();
        let in_drawing = ["svg", "math"].iter().any(|drawing| open.get(*drawing).is_some_and(|count| *count > 0));
        let closes_itself = in_drawing && tag.split('>').next().is_some_and(|inside| inside.ends_with('/'));
        if !name.is_empty() && !closes_itself && !UNNESTED_TAGS.split(' ').any(|unnested| unnested == name) {
            let count = open.entry(name).or_default();
            match tag.starts_with('/') {
                true if *count > 0 => (*count, depth) = (*count - 1, depth - 1),
                true => {}
                false => (*count, depth) = (*count + 1, depth + 1),
            }
        }
        depth > MAX_NESTING
    })
}

fn is_too_deep(node: htmd::node::Node, levels_left: usize) -> bool {
    levels_left == 0 || node.children().iter().any(|child| is_too_deep(child, levels_left - 1))
}

fn as_markdown(html: &str) -> Result<String> {
    let converter =
        htmd::HtmlToMarkdown::builder().skip_tags(vec!["head", "script", "style", "svg", "template"]).build();
    let failed = |error| Error::failed(format!("the page cannot be converted: {error}"));
    let tree = (!seems_too_deep(html)).then(|| converter.html_to_tree(html)).transpose().map_err(failed)?;
    match tree.filter(|tree| !is_too_deep(tree.root(), MAX_NESTING)) {
        Some(tree) => converter.convert(tree).map_err(failed),
        None => Err(Error::new(Code::LimitExceeded, format!("the page nests over {MAX_NESTING} elements deep"))
            .next(Advice::ReadInBrowser)),
    }
}

pub fn page_as_markdown(html: &str) -> Result<String> {
    let worker = std::thread::Builder::new().stack_size(CONVERTER_STACK_BYTES);
    let converted = std::thread::scope(|threads| worker.spawn_scoped(threads, || as_markdown(html)).ok()?.join().ok());
    converted.unwrap_or_else(|| Err(Error::failed("the page cannot be converted")))
}

fn get(url: &str, named: Option<Encoding>, budget: &Budget) -> Result<Fetched> {
    let config = web_client().timeout_global(Some(budget.remaining())).http_status_as_error(false);
    let failed = |error: &dyn std::fmt::Display| {
        Error::failed(format!("the URL cannot be fetched from that desktop: {error}")).next(Advice::CheckUrlAndNetwork)
    };
    let mut response = config.build().new_agent().get(url).call().map_err(|error| failed(&error))?;
    let content_type = response.body().mime_type().map(str::to_lowercase);
    let stated = response.body().charset().and_then(|charset| Encoding::of_the_web(charset.trim_matches('"')));
    let (mut bytes, mut reader) = (Vec::new(), response.body_mut().as_reader());
    while bytes.len() <= MAX_BYTES
        && (&mut reader).take(64 << 10).read_to_end(&mut bytes).map_err(|error| failed(&error))? > 0
    {
        budget.check()?;
    }
    drop(reader);
    let reading = Reading::of(&bytes, named.or(stated));
    let decoded = reading.decode(0, &bytes[..bytes.len().min(MAX_BYTES)], bytes.len() <= MAX_BYTES);
    if decoded.text.contains('\0') {
        let kind = content_type.as_deref().unwrap_or("binary data");
        return Err(Error::new(Code::Unsupported, format!("the URL holds {}, not text", text::quoted(kind)))
            .next(Advice::DownloadToFile));
    }
    let incomplete = (bytes.len() > MAX_BYTES).then(|| format!("only the first {MAX_BYTES} bytes were read"));
    let (fault, body) = (reading.fault(&decoded), decoded.text);
    let is_page = content_type.as_ref().map_or(body.trim_start().starts_with('<'), |kind| kind.contains("html"));
    let text = if is_page { as_markdown(&body)? } else { body };
    Ok(Fetched {
        url: response.get_uri().to_string(),
        status: response.status().as_u16(),
        content_type,
        text,
        fault,
        incomplete,
    })
}

pub fn fetch(request: &Fetch, budget: &Budget) -> Result<Fetched> {
    let (url, patience) = (request.url.clone(), budget.within(Duration::from_millis(request.timeout_ms)));
    let ((sender, fetched), named, limit) = (mpsc::sync_channel(1), request.encoding, patience.clone());
    let worker = std::thread::Builder::new().stack_size(CONVERTER_STACK_BYTES);
    worker
        .spawn(move || _ = sender.send(get(&url, named, &limit)))
        .map_err(|error| Error::io("cannot start the fetch", &error))?;
    while !patience.expired() {
        budget.check()?;
        match fetched.recv_timeout(Budget::SLICE) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Disconnected) => return Err(Error::failed("the page cannot be converted")),
            Err(RecvTimeoutError::Timeout) => {}
        }
    }
    Err(Error::failed(format!("the URL gave no whole answer within {} ms", request.timeout_ms))
        .next("raise timeout_ms"))
}
