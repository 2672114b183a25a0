//! Writing files.

use std::io::Write;

use sidelight::Result;
use sidelight::unstable::AtomicFile;

#[test]
fn a_file_whose_name_is_gone_is_copied_into_place() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    let nameless = tempfile::NamedTempFile::new_in(folder.path()).unwrap().into_file();
    let mut file = AtomicFile::new(nameless, path.clone());
    file.write_all(b"whole").unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    file.commit()?;
    assert_eq!(std::fs::read(path).unwrap(), b"whole");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    Ok(())
}
