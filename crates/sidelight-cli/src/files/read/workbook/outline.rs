//! What a workbook says about a sheet beside its values, from the parts of the archive (ECMA-376).
//!
//! calamine reads the values, but tells neither a table's row of totals, nor whether the formulas were calculated, nor
//! the place of an error value that it does not know.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::BufReader;

use calamine::XlsxError;
use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

use super::area::{Area, Place};

type Result<T> = std::result::Result<T, XlsxError>;

#[derive(Default)]
pub struct Outline {
    /// The merged cells, by their first corner.
    pub merged: BTreeMap<Place, Area>,
    /// The cells that hold an error value.
    pub errors: BTreeSet<Place>,
    /// The rows that the sheet's tables have for their totals.
    pub total_rows: BTreeSet<u32>,
    pub has_formulas: bool,
    /// Whether its writer left the formulas to be calculated when the workbook is opened.
    pub awaits_calculation: bool,
}

/// A part of the archive to which another refers.
struct Link {
    id: String,
    /// A web address, whose last word says what the part is.
    kind: String,
    path: String,
}

struct Archive {
    zip: ZipArchive<BufReader<File>>,
    /// The position of each part by its path in lower case, since case does not count.
    parts: HashMap<String, usize>,
}

/// The value of the attribute with this `name`, whatever its namespace. It is empty if there is none.
fn attribute(element: &BytesStart<'_>, name: &str) -> String {
    let found = element.attributes().flatten().find(|attribute| attribute.key.local_name().as_ref() == name);
    let value = found.and_then(|attribute| attribute.normalized_value(XmlVersion::Implicit1_0).ok());
    value.unwrap_or_default().into_owned()
}

impl Archive {
    fn new(file: File) -> Result<Self> {
        let zip = ZipArchive::new(BufReader::new(file))?;
        let mut parts = HashMap::new();
        for (position, name) in zip.file_names().enumerate() {
            parts.insert(name?.replace('\\', "/").to_lowercase(), position);
        }
        Ok(Self { zip, parts })
    }

    /// Calls `visit` with the name and the start of each XML element in the part at `path`, if there is such a part.
    fn each_element(&mut self, path: &str, mut visit: impl FnMut(&str, &BytesStart<'_>)) -> Result<()> {
        let Some(&position) = self.parts.get(&path.to_lowercase()) else { return Ok(()) };
        let mut xml = quick_xml::Reader::from_reader(BufReader::new(self.zip.by_index(position)?));
        let mut buffer = Vec::new();
        loop {
            match xml.read_event_into(&mut buffer)? {
                Event::Start(element) | Event::Empty(element) => {
                    visit(element.local_name().as_ref(), &element)
                }
                Event::Eof => return Ok(()),
                _ => {}
            }
            buffer.clear();
        }
    }

    /// The parts to which the one at `path` refers. The empty path is the archive itself.
    fn links(&mut self, path: &str) -> Result<Vec<Link>> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let mut links = Vec::new();
        self.each_element(&joined(folder, &format!("_rels/{name}.rels")), |name, element| {
            if name == "Relationship" {
                let path = joined(folder, &attribute(element, "Target"));
                links.push(Link { id: attribute(element, "Id"), kind: attribute(element, "Type"), path });
            }
        })?;
        Ok(links)
    }
}

/// The path of a `target` that is named from inside a `folder`.
fn joined(folder: &str, target: &str) -> String {
    let start = if target.starts_with('/') { "" } else { folder };
    let mut steps = Vec::new();
    for step in start.split('/').chain(target.split('/')) {
        match step {
            "" | "." => {}
            ".." => _ = steps.pop(),
            _ => steps.push(step),
        }
    }
    steps.join("/")
}

impl Outline {
    /// Of the `sheet` with this name in the workbook `file`.
    pub fn read(file: File, sheet: &str) -> Result<Self> {
        let mut archive = Archive::new(file)?;
        let mut outline = Self::default();
        let book = archive.links("")?.into_iter().find(|link| link.kind.ends_with("/officeDocument"));
        let book = book.map_or("xl/workbook.xml".into(), |link| link.path);

        let mut sheet_id = String::new();
        archive.each_element(&book, |name, element| match name {
            "sheet" if attribute(element, "name") == sheet => sheet_id = attribute(element, "id"),
            "calcPr" => {
                outline.awaits_calculation = matches!(&*attribute(element, "fullCalcOnLoad"), "1" | "true")
            }
            _ => {}
        })?;
        let link = archive.links(&book)?.into_iter().find(|link| link.id == sheet_id);
        let path = link.ok_or_else(|| XlsxError::WorksheetNotFound(sheet.into()))?.path;

        archive.each_element(&path, |name, element| match name {
            "c" if attribute(element, "t") == "e" => {
                outline.errors.extend(Place::parse(&attribute(element, "r")))
            }
            "f" => outline.has_formulas = true,
            "mergeCell" => {
                outline.merged.extend(Area::parse(&attribute(element, "ref")).map(|area| (area.first, area)));
            }
            _ => {}
        })?;
        for table in archive.links(&path)?.iter().filter(|link| link.kind.ends_with("/table")) {
            archive.each_element(&table.path, |name, element| {
                // A table has one row of totals or none.
                if name == "table" && attribute(element, "totalsRowCount") == "1" {
                    outline
                        .total_rows
                        .extend(Area::parse(&attribute(element, "ref")).map(|area| area.last.row));
                }
            })?;
        }
        Ok(outline)
    }
}
