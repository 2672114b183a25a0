//! Copies of rows as they came, which join across shards and travel between processes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Arrays, Categories, Column, Declared, Labels, Table, ValueKind};
use crate::tensor::Tensor;
use crate::{Error, ImageShape, Result};

/// Some rows of a table.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(into = "Packed", try_from = "Packed")]
pub struct RawRows {
    pub inputs: Table<'static>,
    pub labels: Option<Labels>,
    pub side: Option<Table<'static>>,
    pub task: Categories,
    pub groups: Option<Categories>,
    pub sequence: Option<Categories>,
}

impl RawRows {
    /// These rows, in this order.
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        Self {
            inputs: self.inputs.take_rows(rows),
            labels: self.labels.as_ref().map(|labels| labels.take_rows(rows)),
            side: self.side.as_ref().map(|side| side.take_rows(rows)),
            task: self.task.take_rows(rows),
            groups: self.groups.as_ref().map(|groups| groups.take_rows(rows)),
            sequence: self.sequence.as_ref().map(|sequence| sequence.take_rows(rows)),
        }
    }

    /// Adds the rows of another shard, which has the same columns. If only one of the two has groups or episodes, the
    /// rows of the other are in none.
    pub fn append(&mut self, more: &Self) -> Result<()> {
        for (own, later) in [(&mut self.groups, &more.groups), (&mut self.sequence, &more.sequence)] {
            if own.is_some() || later.is_some() {
                let none = Categories::missing(more.task.len());
                own.get_or_insert_with(|| Categories::missing(self.task.len()))
                    .append(later.as_ref().unwrap_or(&none));
            }
        }
        self.inputs.append(&more.inputs)?;
        self.side.iter_mut().zip(&more.side).try_for_each(|(side, more)| side.append(more))?;
        self.task.append(&more.task);
        match (&mut self.labels, &more.labels) {
            (Some(Labels::Classes(own)), Some(Labels::Classes(more))) => own.append(more),
            (Some(Labels::Numbers(own)), Some(Labels::Numbers(more))) => own.extend(more),
            (None, None) => {}
            _ => return Err(Error::Input("some parts of the table have classes and others numbers".into())),
        }
        Ok(())
    }

    /// Whether this row has a label.
    pub fn is_labelled(&self, row: usize) -> bool {
        self.labels.as_ref().is_some_and(|labels| labels.is_given(row))
    }
}

#[derive(Serialize, Deserialize)]
struct Packed {
    inputs: PackedTable,
    side: Option<PackedTable>,
    task: PackedCategories,
    labels: Option<PackedColumn>,
    groups: Option<PackedCategories>,
    sequence: Option<PackedCategories>,
}

#[derive(Serialize, Deserialize)]
struct PackedTable {
    cells: PackedCells,
    names: Option<Vec<String>>,
    image: Option<ImageShape>,
    declared: BTreeMap<usize, Declared>,
}

#[derive(Serialize, Deserialize)]
enum PackedCells {
    Columns(Vec<PackedColumn>),
    Sparse { lengths: Tensor<u32>, indices: Tensor<u32>, bits: Tensor<u32>, columns: usize },
}

#[derive(Serialize, Deserialize)]
enum PackedColumn {
    /// Their bits, since a tensor of numbers may hold no NaN.
    Numbers(Tensor<u64>),
    Categories(PackedCategories),
    Arrays {
        bits: Tensor<u64>,
        lengths: Tensor<u64>,
        channels: usize,
    },
}

#[derive(Serialize, Deserialize)]
struct PackedCategories {
    levels: Vec<String>,
    codes: Tensor<u32>,
    kind: ValueKind,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    id_columns: Vec<super::IdColumn>,
}

impl PackedCategories {
    fn of(values: &Categories) -> Self {
        Self {
            levels: values.levels().to_vec(),
            codes: Tensor(values.codes().to_vec()),
            kind: values.kind(),
            id_columns: values.id_columns().to_vec(),
        }
    }

    fn unpack(self) -> Result<Categories> {
        Ok(Categories::from_codes(self.levels, self.codes.0, self.kind)?.with_id_columns(self.id_columns))
    }
}

fn numbers(bits: &[u64]) -> Vec<f64> {
    bits.iter().copied().map(f64::from_bits).collect()
}

impl PackedColumn {
    fn of(table: &Table<'_>, column: usize) -> Self {
        let rows = 0..table.rows();
        match (table.categories(column), table.arrays(column)) {
            (Some(values), _) => Self::Categories(PackedCategories::of(values)),
            (_, Some(arrays)) => Self::Arrays {
                bits: rows.flat_map(|row| arrays.get(row)).map(f64::to_bits).collect(),
                lengths: arrays.lengths().map(|length| length as u64).collect(),
                channels: arrays.channels(),
            },
            _ => Self::Numbers(rows.map(|row| table.number(row, column).to_bits()).collect()),
        }
    }

    fn unpack(self) -> Result<Column<'static>> {
        Ok(match self {
            Self::Numbers(bits) => numbers(&bits).into(),
            Self::Categories(values) => values.unpack()?.into(),
            Self::Arrays { bits, lengths, channels } => {
                let lengths: Vec<usize> = lengths.iter().map(|&length| length as usize).collect();
                Arrays::from_f64(numbers(&bits), &lengths)?.with_channels(channels)?.into()
            }
        })
    }
}

impl PackedTable {
    fn of(table: &Table<'_>) -> Self {
        let names = table.names().map(<[String]>::to_vec);
        let cells = match table.sparse() {
            Some(matrix) => PackedCells::Sparse {
                lengths: matrix.iter_rows().map(|row| row.len() as u32).collect(),
                indices: matrix.entries().iter().map(|entry| entry.0).collect(),
                bits: matrix.entries().iter().map(|entry| entry.1.to_bits()).collect(),
                columns: matrix.columns(),
            },
            None => PackedCells::Columns(
                (0..table.columns()).map(|column| PackedColumn::of(table, column)).collect(),
            ),
        };
        Self { cells, names, image: table.image_shape(), declared: table.declarations().clone() }
    }

    fn unpack(self) -> Result<Table<'static>> {
        let table = match self.cells {
            PackedCells::Columns(columns) => Table::from_unnamed_columns(
                columns.into_iter().map(PackedColumn::unpack).collect::<Result<_>>()?,
            )?,
            PackedCells::Sparse { lengths, indices, bits, columns } => {
                let mut starts = vec![0];
                lengths.iter().for_each(|&length| starts.push(starts[starts.len() - 1] + length as usize));
                Table::from_sparse(&starts, &indices, bytemuck::cast_slice(&bits), columns)?
            }
        };
        let table = table.with_declarations(self.declared);
        let table = self.names.into_iter().try_fold(table, Table::with_names)?;
        self.image.into_iter().try_fold(table, Table::with_image_shape)
    }
}

impl From<RawRows> for Packed {
    fn from(RawRows { inputs, labels, side, task, groups, sequence }: RawRows) -> Self {
        let labels = labels.map(|labels| match labels {
            Labels::Classes(classes) => PackedColumn::Categories(PackedCategories::of(&classes)),
            Labels::Numbers(numbers) => {
                PackedColumn::Numbers(numbers.into_iter().map(f64::to_bits).collect())
            }
        });
        Self {
            inputs: PackedTable::of(&inputs),
            side: side.as_ref().map(PackedTable::of),
            task: PackedCategories::of(&task),
            labels,
            groups: groups.as_ref().map(PackedCategories::of),
            sequence: sequence.as_ref().map(PackedCategories::of),
        }
    }
}

impl TryFrom<Packed> for RawRows {
    type Error = Error;

    fn try_from(Packed { inputs, side, task, labels, groups, sequence }: Packed) -> Result<Self> {
        let labels = labels.map(|labels| match labels {
            PackedColumn::Categories(classes) => classes.unpack().map(Labels::Classes),
            PackedColumn::Numbers(bits) => Ok(Labels::Numbers(numbers(&bits))),
            PackedColumn::Arrays { .. } => Err(Error::Input("the labels are arrays".into())),
        });
        Ok(Self {
            inputs: inputs.unpack()?,
            labels: labels.transpose()?,
            side: side.map(PackedTable::unpack).transpose()?,
            task: task.unpack()?,
            groups: groups.map(PackedCategories::unpack).transpose()?,
            sequence: sequence.map(PackedCategories::unpack).transpose()?,
        })
    }
}
