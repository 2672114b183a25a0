//! Who may use a file: its owner, its group, its mode and its access list.

use std::fs::File;
use std::io;

/// The extended attributes that grant or deny access: the lists of POSIX and NFS, and the labels of SELinux and Smack.
#[cfg(unix)]
const ACCESS_ATTRIBUTES: [&str; 4] =
    ["system.posix_acl_access", "system.nfs4_acl", "security.selinux", "security.SMACK64"];

/// Lets those use the `new` file who may use the `old` one, and nobody else. It fails if this process may not, as when the
/// old file belongs to another user.
#[cfg(unix)]
pub fn copy_access(old: &File, new: &File) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, fchown};

    use xattr::FileExt;

    let wanted = old.metadata()?;
    let found = new.metadata()?;
    if (found.uid(), found.gid()) != (wanted.uid(), wanted.gid()) {
        fchown(new, Some(wanted.uid()), Some(wanted.gid()))?;
    }
    for name in ACCESS_ATTRIBUTES {
        let wanted = attribute(old, name)?;
        if attribute(new, name)? != wanted {
            match wanted {
                Some(value) => new.set_xattr(name, &value)?,
                // The new file has inherited its folder's list.
                None => new.remove_xattr(name)?,
            }
        }
    }
    // The mode comes last. Where there is a list, its group bits are that list's mask, and alone they would grant more.
    if new.metadata()?.mode() != wanted.mode() {
        new.set_permissions(wanted.permissions())?;
    }
    Ok(())
}

#[cfg(not(unix))]
pub fn copy_access(old: &File, new: &File) -> io::Result<()> {
    new.set_permissions(old.metadata()?.permissions())
}

/// `None` if the file has no such attribute, or its file system knows none.
#[cfg(unix)]
fn attribute(file: &File, name: &str) -> io::Result<Option<Vec<u8>>> {
    match xattr::FileExt::get_xattr(file, name) {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(None),
        found => found,
    }
}
