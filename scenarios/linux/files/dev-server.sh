#!/bin/sh
# Starts `deskglove serve --dev` on this desktop, with ~/source as its source and ~/deskglove as its program.
# A sandbox has no Rust, so this script also stands in for Cargo: each build gives that same program.
set -eu
case ${1-} in
  metadata) echo '{"target_directory": "/tmp"}' ;;
  build) echo "{\"executable\": \"$HOME/deskglove\"}" ;;
  *)
    mkdir -p source/crates/deskglove source/crates/reload/src/shell
    touch source/crates/deskglove/Cargo.toml
    cp /run/deskglove/deskglove .
    CARGO=$HOME/dev-server.sh exec ./deskglove serve --dev --source source --allow-input
    ;;
esac
