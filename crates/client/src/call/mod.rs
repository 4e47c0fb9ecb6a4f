//! `deskglove call`: one tool call from a shell, and one JSON object back.

mod arguments;
mod screenshots;

use crate::remote;
use anyhow::{Result, ensure};
use clap::Args;
use deskglove_engine::tasks::CLI_TASK;
use deskglove_machines::paths::Paths;
use deskglove_tools::Outcome;
use serde_json::{Map, Value, json};
use std::io::{Write, stdout};
use std::path::PathBuf;

const TOOL_ERROR: u8 = 1;
const TRANSPORT_ERROR: u8 = 2;

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct CallArgs {
    #[arg(required_unless_present = "help")]
    tool: Option<String>,
    /// key=value, @file.json, or - for JSON on standard input; a later one overrides an earlier one
    arguments: Vec<String>,
    /// The task that the call belongs to
    #[arg(long, value_name = "ID", env = "DESKGLOVE_TASK_ID", default_value = CLI_TASK)]
    task: String,
    /// Where to save screenshots [default: the temporary folder, which keeps the newest 20]
    #[arg(long, value_name = "DIR")]
    images: Option<PathBuf>,
    /// List the tools, or after a tool's name, its arguments
    #[arg(short, long)]
    help: bool,
}

fn help(tool: Option<&str>, mut program: clap::Command) -> String {
    if let Some(tool) = tool.and_then(deskglove_tools::Tool::named) {
        return deskglove_tools::section(tool);
    }
    program.build();
    let usage = program.find_subcommand_mut("call").map(|call| call.render_help().to_string()).unwrap_or_default();
    let tools: String =
        deskglove_tools::all().iter().map(|tool| format!("  {:<23} {}\n", tool.name, tool.title)).collect();
    format!("{usage}\nTools:\n{tools}\nExits with 0; 1 if the tool gave an error; 2 if the call could not be made.\n")
}

impl CallArgs {
    fn arguments(&self, tool: &str) -> Result<Map<String, Value>> {
        ensure!(
            !tool.is_empty() && tool.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)),
            "the first word must be a tool's name"
        );
        let mut arguments = arguments::parse(&self.arguments)?;
        arguments.entry("task_id").or_insert(if self.task.is_empty() { CLI_TASK } else { &self.task }.into());
        Ok(arguments)
    }

    fn send(&self, tool: &str, arguments: Map<String, Value>) -> Result<(Value, u8)> {
        let Outcome { mut json, images, is_error } =
            remote::call(&remote::find_or_start(&Paths::from_environment()?)?, tool, arguments)?;
        let added = match screenshots::save(&images, self.images.as_deref()) {
            Ok(paths) if paths.is_empty() => vec![],
            Ok(paths) => vec![("_image", json!(paths.last())), ("_images", json!(paths))],
            // The call has run, so its result is printed even without its images.
            Err(error) => vec![("_image_error", error.to_string().into())],
        };
        added.into_iter().for_each(|(name, value)| json[name] = value);
        Ok((json, if is_error { TOOL_ERROR } else { 0 }))
    }

    /// Returns the exit code. `program` makes the definition of the whole command line, from which --help is rendered.
    pub fn run(self, program: fn() -> clap::Command) -> u8 {
        let Some(tool) = self.tool.as_deref().filter(|_| !self.help) else {
            let _ = stdout().write_all(help(self.tool.as_deref(), program()).as_bytes());
            return 0;
        };
        let failure = |code, error: anyhow::Error, next| {
            (json!({ "error": code, "reason": format!("{error:#}"), "next": next }), TRANSPORT_ERROR)
        };
        let (json, code) = match self.arguments(tool) {
            Ok(arguments) => {
                self.send(tool, arguments).unwrap_or_else(|error| failure("transport", error, "run `deskglove doctor`"))
            }
            Err(error) => failure("invalid_argument", error, "run `deskglove call --help`"),
        };
        let _ = writeln!(stdout(), "{json}");
        code
    }
}
