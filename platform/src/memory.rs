//! Giving memory back.

/// For a process that is about to sleep for long. It returns the free part of the heap, and unmaps
/// the pages of the program that have been run so far, most of which were needed only to start.
/// They stay in the page cache for as long as the kernel has room, and come back when touched.
pub fn shed() {
    crate::os::shed_memory();
}
