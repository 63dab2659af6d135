//! Why a checkpoint could not be taken or read.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the project is too large (over 100,000 files or 1 GiB that git does not ignore); name \
         its big folders in `.gitignore`"
    )]
    TooLarge,
    #[error(
        "the project is your home folder or holds it, and other programs write there too; open \
         the folder that you work in"
    )]
    HomeFolder,
    #[error("the disk that holds `~/.chatcli` is too full; free some space")]
    DiskFull,
    #[error("it was stopped")]
    Stopped,
    #[error("git, which keeps the checkpoints, failed: {0}")]
    Git(String),
    #[error("{0}")]
    Io(#[from] std::io::Error),
}
