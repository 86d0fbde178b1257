//! Only the archive that its dependency builds is used.
