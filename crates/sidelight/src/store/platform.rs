//! All that differs between operating systems: who may use a file, its extended attributes, and files without a name.
//!
//! It uses nothing else of the crate, so that `scripts/check-windows` can compile it alone.

pub use self::access::{attribute, copy_access, create_new, set_attribute};
pub use self::unnamed::{create_unnamed, link_unnamed};

#[cfg(unix)]
mod access {
    use std::fs::{File, OpenOptions};
    use std::io;
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
    use std::path::Path;

    use xattr::FileExt;

    /// The extended attributes that grant or deny access: the lists of POSIX and NFS, and the labels of SELinux and Smack.
    const ACCESS_ATTRIBUTES: [&str; 4] =
        ["system.posix_acl_access", "system.nfs4_acl", "security.selinux", "security.SMACK64"];

    /// Makes a file with this `mode`, where there is none yet.
    pub fn create_new(path: &Path, mode: u32) -> io::Result<File> {
        OpenOptions::new().mode(mode).read(true).write(true).create_new(true).open(path)
    }

    /// Lets those use the `new` file who may use the `old` one, and nobody else. It fails if this process may not, as when the
    /// old file belongs to another user.
    pub fn copy_access(old: &File, new: &File) -> io::Result<()> {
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

    /// An extended attribute; `None` if the file has no such one, or its file system knows none.
    pub fn attribute(file: &File, name: &str) -> io::Result<Option<Vec<u8>>> {
        match file.get_xattr(name) {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(None),
            found => found,
        }
    }

    /// Sets an extended attribute.
    pub fn set_attribute(path: &Path, name: &str, value: &[u8]) -> io::Result<()> {
        xattr::set_deref(path, name, value)
    }
}

#[cfg(not(unix))]
mod access {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    /// Makes a file where there is none yet. Its folder decides who may use it.
    pub fn create_new(path: &Path, _mode: u32) -> io::Result<File> {
        File::create_new(path)
    }

    /// Copies whether the file is read-only.
    pub fn copy_access(old: &File, new: &File) -> io::Result<()> {
        new.set_permissions(old.metadata()?.permissions())
    }

    /// There are no extended attributes here.
    pub fn attribute(_file: &File, _name: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// There are no extended attributes here.
    pub fn set_attribute(_path: &Path, _name: &str, _value: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Linux can give a name to a file that was made without one.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, OFlags};

    pub fn create_unnamed(folder: &Path, mode: u32) -> io::Result<File> {
        Ok(rustix::fs::open(folder, OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC, mode.into())?.into())
    }

    pub fn link_unnamed(file: &File, name: &Path) -> io::Result<()> {
        let descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
        Ok(rustix::fs::linkat(CWD, descriptor, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub fn create_unnamed(_folder: &Path, _mode: u32) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link_unnamed(_file: &File, _name: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Whether a locked file can still be read by others. On Windows it cannot.
pub const LOCKS_ARE_ADVISORY: bool = cfg!(unix);
