//! Errors as the commands print them for a person.

use deskglove_model::Error;
use deskglove_tools::advice;

/// Joins an error and its causes as `{error:#}` does, and adds the advice of each in words. `Display` cannot do that,
/// since only the `tools` crate can word advice that names a tool.
pub fn error_text(error: &anyhow::Error) -> String {
    let parts = error.chain().map(|cause| match cause.downcast_ref::<Error>() {
        Some(Error { reason, next: Some(next), .. }) => format!("{reason}\nNext: {}", advice::words(next)),
        _ => cause.to_string(),
    });
    parts.collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use deskglove_model::error::Advice;

    #[test]
    fn advice_is_worded_under_any_context() {
        let error = anyhow::Error::from(Error::failed("it is gone").next(Advice::ListWindows)).context("no tree");
        let next = advice::words(&Advice::ListWindows);
        assert_eq!(error_text(&error), format!("no tree: it is gone\nNext: {next}"));
    }
}
