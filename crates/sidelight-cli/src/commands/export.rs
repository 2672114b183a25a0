//! `sidelight export`.

use std::path::PathBuf;

use clap::Args;
use sidelight::Result;
use sidelight::unstable::{AnyModel, FileKind};

use crate::files::Outputs;
use crate::terminal::Terminal;

#[derive(Args)]
#[command(after_help = "\
The graph holds the preprocessing too. It takes the numeric columns as `X`, the categorical ones as
`categories`, and for many tasks each row's `task`.

Examples:
  sidelight export model.safetensors -o model.onnx")]
pub struct Export {
    /// A model that Sidelight saved
    model: PathBuf,
    /// Where the ONNX graph goes
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

impl Export {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let output = Outputs::beside([&self.model]).binary(&self.output, FileKind::ONNX)?;
        terminal.write(&output, AnyModel::load(&self.model)?.to_onnx()?)?;
        terminal.wrote("the ONNX graph", &output);
        Ok(())
    }
}
