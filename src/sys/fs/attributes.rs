//! What belongs to a file besides its content.

use std::fs::File;
use std::io;

use serde::{Deserialize, Serialize};

/// A file's owner, mode and extended attributes.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Attributes {
    pub owner: u32,
    pub group: u32,
    /// The permission bits, with the set-id and sticky bits.
    pub mode: u32,
    /// The name and value of each extended attribute. On Linux the access list is one of them.
    pub extended: Vec<(Vec<u8>, Vec<u8>)>,
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
impl Attributes {
    pub fn of(file: &File) -> io::Result<Self> {
        use std::os::unix::fs::MetadataExt;

        let metadata = file.metadata()?;
        Ok(Self {
            owner: metadata.uid(),
            group: metadata.gid(),
            mode: metadata.mode() & 0o7777,
            extended: extended_attributes(file)?,
        })
    }

    /// Gives a file exactly these attributes. It fails where this user may not, as only root can
    /// give a file away.
    pub fn apply(&self, file: &File) -> io::Result<()> {
        use std::os::unix::fs::{PermissionsExt, fchown};

        use rustix::fs::{XattrFlags, fremovexattr, fsetxattr};

        // A change of owner clears the set-id bits and the capabilities, so it comes first.
        fchown(file, Some(self.owner), Some(self.group))?;
        // A new file may have inherited an access list from its directory.
        let present = extended_attributes(file)?;
        for (name, _) in &present {
            if !self.extended.iter().any(|(wanted, _)| wanted == name) {
                fremovexattr(file, name.as_slice())?;
            }
        }
        for (name, value) in self.extended.iter().filter(|wanted| !present.contains(wanted)) {
            fsetxattr(file, name.as_slice(), value, XattrFlags::empty())?;
        }
        file.set_permissions(PermissionsExt::from_mode(self.mode))
    }
}

/// The name and value of each of a file's extended attributes.
#[cfg(any(target_os = "linux", target_os = "macos"))]
pub fn extended_attributes(file: &File) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
    use rustix::fs::{fgetxattr, fgetxattr_query, flistxattr, flistxattr_query};

    let size = match flistxattr_query(file) {
        Ok(0) | Err(rustix::io::Errno::NOTSUP) => return Ok(Vec::new()),
        size => size?,
    };
    let mut names = vec![0; size];
    let size = flistxattr(file, &mut names[..])?;
    let mut attributes = Vec::new();
    for name in names[..size].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let mut value = vec![0; fgetxattr_query(file, name)?];
        if !value.is_empty() {
            let size = fgetxattr(file, name, &mut value[..])?;
            value.truncate(size);
        }
        attributes.push((name.to_owned(), value));
    }
    Ok(attributes)
}

/// Other systems have no attributes that this program can read or set.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
impl Attributes {
    pub fn of(_: &File) -> io::Result<Self> {
        Ok(Self::default())
    }

    pub fn apply(&self, _: &File) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub fn extended_attributes(_: &File) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
    Ok(Vec::new())
}
