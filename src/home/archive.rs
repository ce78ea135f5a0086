//! A campaign's archive: where its files go when it is cleaned, and before that whatever else must
//! leave a worktree without being lost.

use std::fmt;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;

use super::Home;
use super::file::{self, FileError};
use super::folder::{self, Extent};
use crate::ids::CardId;
use crate::text::count;

/// A folder of files that came out of a worktree, and that git does not hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeptFiles {
    pub path: PathBuf,
    pub extent: Extent,
}

impl KeptFiles {
    pub fn at(path: PathBuf) -> Self {
        Self { extent: Extent::of([&path]), path }
    }
}

impl fmt::Display for KeptFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (files, size) = (count(self.extent.files, "file"), ByteSize(self.extent.bytes));
        write!(f, "{files} ({size}) that git does not hold, in {}", self.path.display())
    }
}

/// A name for this moment. It is by the real clock, so that no two are alike and they sort in order.
pub fn stamp() -> String {
    jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%3fZ").to_string()
}

/// Beside the campaigns of its repository, where no command mistakes it for one; or, for a home that
/// is any other folder, inside it. Once it has been created, it stays the same.
pub fn path(home: &Home) -> PathBuf {
    let campaigns = home.path().parent().filter(|parent| parent.ends_with("campaigns"));
    let place = campaigns.and_then(Path::parent).unwrap_or(home.path());
    // If the name cannot be read, a second folder is begun, and nothing is lost.
    let recorded = file::read_or_log::<PathBuf>(&name_file(home));
    let name = recorded.and_then(|name| name.file_name().map(PathBuf::from));
    place
        .join("archive")
        .join(name.unwrap_or_else(|| format!("{}-{}", home.name(), stamp()).into()))
}

/// `archive` is what [`path`] gave.
pub fn create(home: &Home, archive: &Path) -> Result<(), FileError> {
    file::create_folder(archive).map_err(file::unwritable(archive))?;
    file::write(&name_file(home), &archive.file_name().map(Path::new))
}

/// Moves a folder to this place in the archive.
pub fn take(home: &Home, from: &Path, place: &Path) -> Result<KeptFiles, FileError> {
    let archive = path(home);
    create(home, &archive)?;
    let to = archive.join(place);
    Ok(KeptFiles::at(folder::move_to(from, &to).map_err(file::unwritable(&to))?))
}

/// The place for a card's ignored files, which `clean --purge` deletes.
pub fn ignored_place(card: &CardId) -> PathBuf {
    Path::new("ignored").join(card)
}

/// The place for what may hold uncommitted work or commits, which nothing deletes.
pub fn damaged_place(name: &str) -> PathBuf {
    Path::new("damaged").join(name)
}

pub fn kept_files(archive: &Path) -> Result<Vec<KeptFiles>, FileError> {
    let folders = file::try_list(&archive.join(ignored_place(&CardId::default())))?;
    Ok(folders.into_iter().map(KeptFiles::at).collect())
}

/// Deletes the ignored files, and returns those that went. The rest are still [`kept_files`].
pub fn purge(archive: &Path) -> Result<Vec<KeptFiles>, FileError> {
    let mut purged = kept_files(archive)?;
    purged.retain(|files| folder::remove(&files.path).is_ok());
    Ok(purged)
}

fn name_file(home: &Home) -> PathBuf {
    home.watchdog_dir().join("archive.json")
}
