//! `deskglove image build`.

use anyhow::Result;
use clap::Subcommand;
use deskglove_machines::image::{Form, Source, build};
use indicatif::{ProgressBar, ProgressStyle};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Subcommand)]
pub enum ImageCommand {
    /// Build a Debian desktop with the agent in it, for VMs of the kind qemu, or with --oci for pods
    Build {
        /// A new folder for it
        dir: PathBuf,
        /// Make a container image, as an OCI layout
        #[arg(long, conflicts_with = "disk_gb")]
        oci: bool,
        /// The container image's name [default: localhost/deskglove:VERSION]
        #[arg(long, value_name = "NAME:TAG", requires = "oci")]
        tag: Option<String>,
        /// More Debian packages to put in
        #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
        packages: Vec<String>,
        /// The Debian release; its C library must be no older than the one that this program was built with
        #[arg(long, default_value = "trixie")]
        suite: String,
        /// Where to get the packages [default: Debian's own]
        #[arg(long, value_name = "URL")]
        mirror: Option<String>,
        /// The size of the guest's disk, of which only the used part takes room
        #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u32).range(3..=2048))]
        disk_gb: u32,
    },
}

pub fn run(ImageCommand::Build { dir, oci, tag, packages, suite, mirror, disk_gb }: ImageCommand) -> Result<()> {
    let name = tag.unwrap_or(concat!("localhost/deskglove:", env!("CARGO_PKG_VERSION")).into());
    let form = if oci { Form::Container { name } } else { Form::Guest { disk_gb } };
    let bar = ProgressBar::new(100).with_style(
        ProgressStyle::with_template("{elapsed:>4} [{bar:30}] {percent:>2}% {wide_msg}")?.progress_chars("=> "),
    );
    bar.enable_steady_tick(Duration::from_secs(1));
    let built = build(&Source { suite, mirror, packages }, &form, &dir, |part, doing| {
        let percent = (part * 100.0) as u64;
        // Where the output is no terminal, a line for each tenth takes the place of the bar.
        if bar.is_hidden() && percent / 10 > bar.position() / 10 {
            eprintln!("{percent}% {doing}");
        }
        bar.set_position(percent);
        bar.set_message(doing.to_owned());
    });
    bar.finish_and_clear();
    built?;
    let image = std::path::absolute(dir)?;
    let advice = match form {
        Form::Guest { .. } => format!(
            "Its user and password are both deskglove. Name it in the config:\n\n[vm.debian]\nkind = \"qemu\"\nimage = {image:?}"
        ),
        Form::Container { name } => format!(
            "Put it where your nodes find it, as `skopeo copy oci:{} docker://{name}` does, and name it in the config:\n\n\
             [vm.fleet]\nkind = \"kubernetes\"\nimage = {name:?}\nnamespace = \"deskglove\"",
            image.display()
        ),
    };
    Ok(writeln!(std::io::stdout(), "Built. {advice}")?)
}
