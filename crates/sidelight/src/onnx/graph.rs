//! A graph under construction.

use std::cell::RefCell;
use std::collections::HashSet;

use prost::Message;

use super::proto::{self, Attribute, Node, OperatorSet, Port, Property, Tensor, Type};
use crate::Result;
use crate::ensure;
use crate::linear::Affine;
use crate::matrix::Matrix;

/// The versions of ONNX 1.12, which onnxruntime has read since its own 1.12.
const IR_VERSION: i64 = 8;
const OPERATORS: (&str, i64) = ("", 17);
const ML_OPERATORS: (&str, i64) = ("ai.onnx.ml", 2);
/// No Protocol Buffers message may be longer.
pub const MAX_BYTES: usize = i32::MAX as usize;

/// A type that constants hold.
pub trait Element: Sized {
    const TYPE: Type;

    fn append_to(&self, tensor: &mut Tensor);
}

macro_rules! numbers {
    ($($number:ty => $kind:ident),*) => {$(
        impl Element for $number {
            const TYPE: Type = Type::$kind;

            fn append_to(&self, tensor: &mut Tensor) {
                tensor.bytes.extend(self.to_le_bytes());
            }
        }
    )*};
}
numbers!(f32 => Float, f64 => Double, i64 => Integer, u64 => Unsigned);

impl Element for bool {
    const TYPE: Type = Type::Boolean;

    fn append_to(&self, tensor: &mut Tensor) {
        tensor.bytes.push(u8::from(*self));
    }
}

impl Element for String {
    const TYPE: Type = Type::Text;

    fn append_to(&self, tensor: &mut Tensor) {
        tensor.strings.push(self.clone());
    }
}

/// An input, a constant or a node's result, by its position among the graph's names.
#[derive(Debug, Clone, Copy)]
pub struct Value(usize);

/// Every method takes `&self`, so that calls nest as the formula does.
#[derive(Default)]
pub struct Graph {
    model: RefCell<proto::Model>,
    names: RefCell<Vec<String>>,
}

impl Graph {
    fn value(&self, name: Option<&str>) -> (Value, String) {
        let mut names = self.names.borrow_mut();
        let position = names.len();
        names.push(name.map_or_else(|| format!("v{position}"), String::from));
        (Value(position), names[position].clone())
    }

    fn push(&self, mut node: Node, inputs: &[Value], name: Option<&str>) -> Value {
        let (value, output) = self.value(name);
        let inputs = inputs.iter().map(|input| self.names.borrow()[input.0].clone()).collect();
        node.outputs.insert(0, output);
        self.model.borrow_mut().graph.nodes.push(Node { inputs, ..node });
        value
    }

    /// An input with any number of rows, each of this shape. Several targets may ask for the same one.
    pub fn input(&self, name: &str, element: Type, row: &[usize]) -> Value {
        let port = Port::new(name, element, row);
        let inputs = &mut self.model.borrow_mut().graph.inputs;
        if !inputs.contains(&port) {
            inputs.push(port);
        }
        self.value(Some(name)).0
    }

    /// Makes `value` an output.
    pub fn output(&self, name: &str, value: Value, element: Type, row: &[usize]) {
        self.push(Node { operator: "Identity".into(), ..Node::default() }, &[value], Some(name));
        self.model.borrow_mut().graph.outputs.push(Port::new(name, element, row));
    }

    /// Records a list in the model's metadata, as JSON.
    pub fn note(&self, key: &str, list: serde_json::Value) {
        let property = Property { key: key.into(), value: list.to_string() };
        let metadata = &mut self.model.borrow_mut().metadata;
        if !metadata.contains(&property) {
            metadata.push(property);
        }
    }

    /// The name of an input or a note that was added in two different forms, if any was.
    pub fn ambiguous_name(&self) -> Option<String> {
        let model = self.model.borrow();
        let mut ports = HashSet::new();
        let mut keys = HashSet::new();
        let port = model.graph.inputs.iter().map(|port| &port.name).find(|name| !ports.insert(*name));
        port.or_else(|| model.metadata.iter().map(|note| &note.key).find(|key| !keys.insert(*key))).cloned()
    }

    pub fn constant<T: Element>(&self, shape: &[usize], values: &[T]) -> Value {
        let (value, name) = self.value(None);
        let shape = shape.iter().map(|&size| size as i64).collect();
        let mut tensor = Tensor { shape, element: T::TYPE as i32, name, ..Tensor::default() };
        values.iter().for_each(|value| value.append_to(&mut tensor));
        self.model.borrow_mut().graph.constants.push(tensor);
        value
    }

    pub fn scalar<T: Element>(&self, value: T) -> Value {
        self.constant(&[], &[value])
    }

    pub fn vector<T: Element>(&self, values: &[T]) -> Value {
        self.constant(&[values.len()], values)
    }

    pub fn matrix(&self, matrix: &Matrix) -> Value {
        self.constant(&[matrix.rows(), matrix.columns()], matrix.values())
    }

    /// A vector of sizes or positions.
    pub fn indices(&self, indices: impl IntoIterator<Item = usize>) -> Value {
        self.vector(&indices.into_iter().map(|index| index as i64).collect::<Vec<_>>())
    }

    pub fn op(&self, operator: &str, inputs: &[Value]) -> Value {
        self.op_with(operator, inputs, Vec::new())
    }

    pub fn op_with(&self, operator: &str, inputs: &[Value], attributes: Vec<Attribute>) -> Value {
        self.push(Node { operator: operator.into(), attributes, ..Node::default() }, inputs, None)
    }

    /// An operator along the second axis.
    pub fn across(&self, operator: &str, inputs: &[Value]) -> Value {
        self.op_with(operator, inputs, vec![Attribute::of_integer("axis", 1)])
    }

    pub fn cast(&self, value: Value, element: Type) -> Value {
        self.op_with("Cast", &[value], vec![Attribute::of_integer("to", element as i64)])
    }

    /// The `values`, ascending along their last axis, which has this `length`.
    pub fn sorted(&self, values: Value, length: usize) -> Value {
        // The operator gives the values' positions too, which nothing reads.
        let node = Node {
            operator: "TopK".into(),
            attributes: vec![Attribute::of_integer("largest", 0)],
            outputs: vec![self.value(None).1],
            ..Node::default()
        };
        self.push(node, &[values, self.indices([length])], None)
    }

    /// Each row in this shape.
    pub fn reshape_rows(&self, value: Value, row: &[usize]) -> Value {
        // A size of 0 keeps the input's.
        self.op("Reshape", &[value, self.indices([0].iter().chain(row).copied())])
    }

    pub fn affine(&self, rows: Value, Affine { weights, bias }: &Affine) -> Value {
        self.op("Gemm", &[rows, self.matrix(weights), self.vector(bias)])
    }

    /// For each value, the one of `positions` that goes with its key, or `other` if it is none of `keys`.
    pub fn look_up(&self, values: Value, keys: Attribute, positions: Vec<i64>, other: usize) -> Value {
        let attributes = vec![
            keys,
            Attribute::of_integers("values_int64s", positions),
            Attribute::of_integer("default_int64", other as i64),
        ];
        let (operator, domain) = ("LabelEncoder".into(), ML_OPERATORS.0.into());
        self.push(Node { operator, attributes, domain, ..Node::default() }, &[values], None)
    }

    /// The bytes of the file.
    pub fn finish(self) -> Result<Vec<u8>> {
        let mut model = self.model.into_inner();
        drop_unused(&mut model.graph);
        let used = |set: &(&str, i64)| model.graph.nodes.iter().any(|node| node.domain == set.0);
        let sets = [OPERATORS, ML_OPERATORS].into_iter().filter(used);
        model.operator_sets =
            sets.map(|(domain, version)| OperatorSet { domain: domain.into(), version }).collect();
        (model.ir_version, model.producer_name) = (IR_VERSION, "sidelight".into());
        (model.graph.name, model.producer_version) = ("sidelight".into(), env!("CARGO_PKG_VERSION").into());
        check_size(model.encoded_len())?;
        Ok(model.encode_to_vec())
    }
}

/// Drops the nodes and constants that no output depends on, each of which onnxruntime would warn of.
fn drop_unused(graph: &mut proto::Graph) {
    let mut needed: HashSet<String> = graph.outputs.iter().map(|port| port.name.clone()).collect();
    for node in graph.nodes.iter().rev() {
        if needed.contains(&node.outputs[0]) {
            needed.extend(node.inputs.iter().cloned());
        }
    }
    graph.nodes.retain(|node| needed.contains(&node.outputs[0]));
    graph.constants.retain(|constant| needed.contains(&constant.name));
}

/// Refuses a graph of at least this many bytes if no file could hold it.
pub fn check_size(bytes: usize) -> Result<()> {
    ensure!(
        bytes <= MAX_BYTES,
        Limit,
        "the ONNX graph would take {bytes} bytes and the format holds at most {MAX_BYTES}; \
         export a model of fewer tasks or with a narrower encoder"
    );
    Ok(())
}
