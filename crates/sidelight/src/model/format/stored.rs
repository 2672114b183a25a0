//! Pairs each struct of a format with the type that it stands for.

use std::collections::BTreeMap;

use crate::matrix::Matrix;
use crate::store::Ragged;
use crate::tensor::{Element, Tensor};

/// The stored form of a `T`.
pub trait Stored<T> {
    fn store(value: &T) -> Self;
    /// The caller checks the result.
    fn restore(self) -> T;
}

macro_rules! stored_as_it_is {
    ($($(for<$element:ident>)? ($type:ty)),*) => {$(
        impl$(<$element: Element>)? Stored<$type> for $type {
            fn store(value: &Self) -> Self {
                Clone::clone(value)
            }

            fn restore(self) -> Self {
                self
            }
        }
    )*};
}
stored_as_it_is!((bool), (usize), (u64), (f32), (f64), (String), ([bool; 2]), (Matrix), for<T> (Tensor<T>), for<T> (Ragged<T>));
stored_as_it_is!(([f64; 2]));

impl<T, S: Stored<T>> Stored<BTreeMap<String, T>> for BTreeMap<String, S> {
    fn store(values: &BTreeMap<String, T>) -> Self {
        values.iter().map(|(key, value)| (key.clone(), S::store(value))).collect()
    }

    fn restore(self) -> BTreeMap<String, T> {
        self.into_iter().map(|(key, value)| (key, value.restore())).collect()
    }
}

impl<T, S: Stored<T>> Stored<Vec<T>> for Vec<S> {
    fn store(values: &Vec<T>) -> Self {
        values.iter().map(S::store).collect()
    }

    fn restore(self) -> Vec<T> {
        self.into_iter().map(S::restore).collect()
    }
}

impl<T, S: Stored<T>> Stored<Option<T>> for Option<S> {
    fn store(value: &Option<T>) -> Self {
        value.as_ref().map(S::store)
    }

    fn restore(self) -> Option<T> {
        self.map(S::restore)
    }
}

impl<T, S: Stored<T>> Stored<Box<T>> for Box<S> {
    fn store(value: &Box<T>) -> Self {
        S::store(value).into()
    }

    fn restore(self) -> Box<T> {
        S::restore(*self).into()
    }
}

/// Declares a struct that stands for another, field by field. A field that has another name inside goes under `renamed`,
/// and one that is not stored under `unsaved`, with its value.
macro_rules! stored_struct {
    ($name:ident for $live:path { $($field:ident: $type:ty),* $(,)? }
     $(renamed { $($outer:ident as $inner:ident: $renamed:ty),* $(,)? })?
     $(unsaved { $($unsaved:ident: $value:expr),* $(,)? })?) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name {
            $(pub $field: $type,)*
            $($(pub $outer: $renamed,)*)?
        }

        impl Stored<$live> for $name {
            fn store(value: &$live) -> Self {
                Self { $($field: Stored::store(&value.$field),)* $($($outer: Stored::store(&value.$inner),)*)? }
            }

            fn restore(self) -> $live {
                $live { $($field: self.$field.restore(),)* $($($inner: self.$outer.restore(),)*)? $($($unsaved: $value,)*)? }
            }
        }
    };
}

/// Declares an enum that stands for another, variant by variant. Its variants are spelled in this `case`.
macro_rules! stored_enum {
    ($name:ident for $live:ty, $case:literal {
        $($variant:ident $(($value:ident: $inner:ty))? $({ $($field:ident: $type:ty),* $(,)? })?),* $(,)?
    } $(never { $($never:pat),* })?) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = $case)]
        pub enum $name {
            $($variant $(($inner))? $({ $($field: $type),* })?),*
        }

        const _: () = {
            type Live = $live;

            impl Stored<Live> for $name {
                fn store(value: &Live) -> Self {
                    match value {
                        $(Live::$variant $(($value))? $({ $($field),* })? => {
                            Self::$variant $((Stored::store($value)))? $({ $($field: Stored::store($field)),* })?
                        })*
                        $($($never => unreachable!("no model has it"),)*)?
                    }
                }

                fn restore(self) -> Live {
                    match self {
                        $(Self::$variant $(($value))? $({ $($field),* })? => {
                            Live::$variant $(($value.restore()))? $({ $($field: $field.restore()),* })?
                        })*
                    }
                }
            }
        };
    };
}

pub(super) use {stored_as_it_is, stored_enum, stored_struct};
