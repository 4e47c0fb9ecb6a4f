//! Tests of the agent's rules on the in-memory desktop, one file for each subject.
//!
//! They judge by the desktop's own state and by its record of input, and not by the reply alone. A test that expects
//! a wait to succeed gives it `PATIENCE`, and one that expects it to fail gives it a world that never changes.

mod arranging;
mod check_log;
mod control_checks;
mod dragging;
mod effects;
mod fixture;
mod freshness;
mod passwords;
mod planning;
mod pointer;
mod reaching;
mod sources;
mod typing;
mod unknown_positions;
mod verifying;
mod waiting;
mod window_checks;
