//! The flag that has pretrained encoders read text and images.

use std::path::Path;

use clap::Args;
use sidelight::{Error, Pretrained, Result};

#[derive(Debug, Clone, Default, Args)]
pub struct Pretraining {
    /// Read text and images with pretrained encoders, which are downloaded once. Alone, it takes the default ones. MODEL is a name
    /// on the Hugging Face hub or a folder. Repeat COLUMN=MODEL or COLUMN=true to choose by column
    #[arg(long, value_name = "[COLUMN=]MODEL", num_args = 0..=1, default_missing_value = "true", value_parser = no_table)]
    pretrained: Vec<String>,
}

/// A table that follows the bare flag would be taken for its value.
fn no_table(text: &str) -> Result<String, &'static str> {
    if Path::new(text).is_file() {
        return Err("it is a file; put the table before --pretrained, and give an encoder as its folder");
    }
    Ok(text.into())
}

fn one_choice(text: &str) -> Pretrained {
    text.to_lowercase().parse::<bool>().map_or_else(|_| text.into(), Pretrained::from)
}

impl Pretraining {
    /// What the flags choose, if they are given.
    pub fn choice(&self) -> Result<Option<Pretrained>> {
        let by_column = self.pretrained.iter().map(|text| {
            let (column, model) = text.split_once('=').filter(|_| !Path::new(text).is_dir())?;
            Some((column, one_choice(model)))
        });
        match (&self.pretrained[..], by_column.collect::<Option<Vec<_>>>()) {
            ([], _) => Ok(None),
            (_, Some(columns)) => Ok(Some(Pretrained::by_column(columns))),
            ([only], None) => Ok(Some(one_choice(only))),
            _ => {
                Err(Error::Options("--pretrained is given several times; write each as COLUMN=MODEL".into()))
            }
        }
    }
}
