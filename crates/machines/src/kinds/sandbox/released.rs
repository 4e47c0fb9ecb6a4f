//! Talks to a sandbox's keeper of release 0.1.0, which takes a request as plain JSON and knows no trace.
//!
//! Such a keeper runs until its sandbox is turned off, and a pod keeps the program of its image for good. Without this
//! module, an upgrade would leave those desktops and their files out of reach. The replies have not changed.

use super::launch::Launch;
use crate::checkpoints::Change;
use crate::keeper::{Envelope, Request};
use deskglove_model::Result;
use deskglove_model::error::IoContext;
use serde::Serialize;
use std::path::Path;

#[derive(Serialize)]
enum Order<'a> {
    Report,
    Start(&'a Launch),
    Stop,
    Checkpoints(&'a Change, &'a Launch),
    ReplaceAgent(&'a Path),
    CopyInto(&'a Path),
}

/// The request as the one line that such a keeper reads.
pub fn encode(Envelope { settings, request, .. }: &Envelope<Launch>) -> Result<Vec<u8>> {
    let order = match (request, settings) {
        (Request::State, _) => Order::Report,
        (Request::Start, Some(launch)) => Order::Start(launch),
        (Request::Stop(_), _) => Order::Stop,
        (Request::Checkpoints(change), Some(launch)) => Order::Checkpoints(change, launch),
        (Request::ReplaceAgent(program), _) => Order::ReplaceAgent(program),
        (Request::CopyInto(folder), _) => Order::CopyInto(folder),
        _ => return Err(request.not_served()),
    };
    let mut line = serde_json::to_vec(&order).doing("cannot encode the request")?;
    line.push(b'\n');
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hypervisor::Stop;

    #[test]
    fn requests_are_spelled_as_the_release_spelled_them() {
        let launch = r#"{"screen":[1280,800],"display":"x11","network":false,"mounts":[],"isolate":true,"tmp_mb":1024,"program":"/p"}"#;
        let cases = [
            (Request::State, r#""Report""#.to_owned()),
            (Request::Stop(Stop::TurnOff), r#""Stop""#.into()),
            (Request::Start, format!(r#"{{"Start":{launch}}}"#)),
            (Request::Checkpoints(Change::None), format!(r#"{{"Checkpoints":["None",{launch}]}}"#)),
            (Request::ReplaceAgent("/a".into()), r#"{"ReplaceAgent":"/a"}"#.into()),
            (Request::CopyInto("/b".into()), r#"{"CopyInto":"/b"}"#.into()),
        ];
        for (request, line) in cases {
            let launch = Launch { settings: Default::default(), program: "/p".into(), grants: Default::default() };
            assert_eq!(String::from_utf8(encode(&Envelope::new(Some(launch), request)).unwrap()).unwrap(), line + "\n");
        }
    }
}
