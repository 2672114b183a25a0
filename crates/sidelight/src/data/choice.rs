//! Options that are chosen by name.

/// Lets each enum be parsed from, and shown as, its serialised name. An error names the `option`.
macro_rules! named_choices {
    ($($choice:ty => $option:literal),*) => {$(
        impl std::str::FromStr for $choice {
            type Err = $crate::Error;

            fn from_str(name: &str) -> $crate::Result<Self> {
                let name = serde::de::value::StringDeserializer::<serde::de::value::Error>::new(name.to_lowercase());
                Self::deserialize(name).map_err(|error| $crate::Error::Options(format!("{}: {error}", $option)))
            }
        }

        impl std::fmt::Display for $choice {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}

pub(crate) use named_choices;
