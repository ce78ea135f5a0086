//! The process table, from libproc and sysctl.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::time::{Duration, SystemTime};

use crate::mark::MarkValue;
use crate::procargs::{self, Strings};
use crate::process::{Lineage, ProcessInfo, ProcessState};
use crate::{Identity, Pid};

/// A shell cannot tell that here without running a program.
pub const SHELL_READS_PARENTS_START: &str = "";

/// Room for processes that start between asking for the count and asking for the list.
const SPARE_SLOTS: usize = 256;
/// `kern.argmax`. With a smaller buffer the kernel returns the end of the block, not its start.
const LONGEST_BLOCK: usize = 1 << 20;

const PROC_PIDUNIQIDENTIFIERINFO: libc::c_int = 17;
const PROC_PIDFDVNODEINFO: libc::c_int = 1;

/// `struct proc_uniqidentifierinfo` of `proc_info_private.h`.
#[derive(Clone, Copy)]
#[repr(C)]
struct UniqueIdInfo {
    program_uuid: [u8; 16],
    unique_id: u64,
    parent_unique_id: u64,
    version: u32,
    /// Zero before xnu-11417.
    first_parent_version: u32,
    reserved: [u64; 2],
}

/// `struct vnode_fdinfo` of `proc_info.h`.
#[derive(Clone, Copy)]
#[repr(C)]
struct OpenFileInfo {
    flags_and_offset: [u64; 3],
    vnode: libc::vnode_info,
}

/// `struct kinfo_proc` of `sysctl.h`.
#[derive(Clone, Copy)]
#[repr(C)]
struct KernelProcessInfo {
    started: libc::timeval,
    rest: [u8; 632],
}

const _: () = assert!(size_of::<UniqueIdInfo>() == 56);
const _: () = assert!(size_of::<OpenFileInfo>() == 176);
const _: () = assert!(size_of::<KernelProcessInfo>() == 648);

pub fn pids() -> io::Result<Vec<Pid>> {
    // SAFETY: with no buffer, the call only counts.
    let expected = unsafe { libc::proc_listallpids(null_mut(), 0) };
    let mut raw = vec![0; usize::try_from(expected).unwrap_or(0) + SPARE_SLOTS];
    let bytes = size_of_val(raw.as_slice()) as libc::c_int;
    // SAFETY: the kernel writes at most `bytes` bytes, which is the size of `raw`.
    let listed = unsafe { libc::proc_listallpids(raw.as_mut_ptr().cast(), bytes) };
    // We exist, so a count of none is a failure.
    if listed <= 0 {
        return Err(io::Error::last_os_error());
    }
    raw.truncate(listed as usize);
    raw.sort_unstable();
    Ok(raw.into_iter().filter_map(Pid::new).collect())
}

pub fn entry(pid: Pid) -> Option<ProcessInfo> {
    // The start time comes first. If the id changes hands meanwhile, the entry names the process
    // that has gone, and no signal reaches its successor.
    let start = start_time(pid)?;
    // Unlike the full record, the short one is given for another user's process too.
    let bsd: libc::proc_bsdshortinfo = info(pid, libc::PROC_PIDT_SHORTBSDINFO)?;
    let task: Option<libc::proc_taskinfo> = info(pid, libc::PROC_PIDTASKINFO);
    Some(ProcessInfo {
        id: Identity { pid, start },
        parent: Pid::new(bsd.pbsi_ppid.cast_signed()),
        group: Pid::new(bsd.pbsi_pgid.cast_signed()),
        session: crate::process::session(pid),
        state: match bsd.pbsi_status {
            libc::SZOMB => ProcessState::Zombie,
            libc::SSTOP => ProcessState::Stopped,
            _ => ProcessState::Running,
        },
        name: text(&bsd.pbsi_comm).to_string_lossy().into_owned(),
        cpu: from_mach_time(task.map_or(0, |task| task.pti_total_user + task.pti_total_system)),
        children_cpu: Duration::ZERO,
        resident_bytes: task.map_or(0, |task| task.pti_resident_size),
    })
}

pub fn owner(pid: Pid) -> Option<u32> {
    info::<libc::proc_bsdshortinfo>(pid, libc::PROC_PIDT_SHORTBSDINFO).map(|bsd| bsd.pbsi_uid)
}

/// Here a process has no way to hide its environment.
pub fn guards_its_memory(_: Pid) -> bool {
    false
}

/// They are asked for only beside a cgroup.
pub fn children(_: Pid) -> Option<Vec<Pid>> {
    None
}

pub fn lineage(pid: Pid) -> Option<Lineage> {
    let ids: UniqueIdInfo = info(pid, PROC_PIDUNIQIDENTIFIERINFO)?;
    Some(Lineage {
        unique_id: ids.unique_id,
        version: ids.version,
        parent_unique_id: ids.parent_unique_id,
        first_parent_version: Some(ids.first_parent_version).filter(|&version| version != 0),
    })
}

pub fn open_file(pid: Pid, descriptor: i32) -> Option<MarkValue> {
    let open: OpenFileInfo = filled(|buffer, size| {
        // SAFETY: the kernel writes at most `size` bytes, which is the size of the buffer.
        unsafe { libc::proc_pidfdinfo(pid.raw(), descriptor, PROC_PIDFDVNODEINFO, buffer, size) }
    })?;
    Some(MarkValue::File { device: open.vnode.vi_stat.vst_dev, inode: open.vnode.vi_stat.vst_ino })
}

pub fn arguments(pid: Pid) -> Vec<OsString> {
    strings(pid).arguments
}

pub fn environment(pid: Pid) -> Vec<OsString> {
    strings(pid).environment
}

pub fn working_directory(pid: Pid) -> Option<PathBuf> {
    let paths: libc::proc_vnodepathinfo = info(pid, libc::PROC_PIDVNODEPATHINFO)?;
    Some(text(paths.pvi_cdir.vip_path.as_flattened()).into())
}

pub fn is_piped(pid: Pid, descriptor: i32) -> bool {
    // The list comes lowest first, and is cut to fit.
    let lowest: Option<[libc::proc_fdinfo; 2]> = info(pid, libc::PROC_PIDLISTFDS);
    lowest.into_iter().flatten().any(|open| {
        let kind = open.proc_fdtype.cast_signed();
        open.proc_fd == descriptor
            && [libc::PROX_FDTYPE_PIPE, libc::PROX_FDTYPE_SOCKET].contains(&kind)
    })
}

pub fn started_at(id: Identity) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(id.start)
}

/// In microseconds. The kernel refuses the first way for another user's process.
fn start_time(pid: Pid) -> Option<u64> {
    if let Some(bsd) = info::<libc::proc_bsdinfo>(pid, libc::PROC_PIDTBSDINFO) {
        return Some(bsd.pbi_start_tvsec * 1_000_000 + bsd.pbi_start_tvusec);
    }
    let mut name = [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_PID, pid.raw()];
    let KernelProcessInfo { started, .. } = filled(|buffer, size| {
        let mut length = size as usize;
        // SAFETY: `name` has four parts, and the kernel writes at most `length` bytes.
        let failed =
            unsafe { libc::sysctl(name.as_mut_ptr(), 4, buffer, &mut length, null_mut(), 0) };
        if failed == 0 { length as libc::c_int } else { 0 }
    })?;
    u64::try_from(started.tv_sec * 1_000_000 + i64::from(started.tv_usec)).ok()
}

/// `T` is the C struct that goes with `flavor`.
fn info<T: Copy>(pid: Pid, flavor: libc::c_int) -> Option<T> {
    // To these flavours, an argument of 1 means that a zombie is to be found too.
    let finds_zombies =
        [libc::PROC_PIDTBSDINFO, libc::PROC_PIDT_SHORTBSDINFO, PROC_PIDUNIQIDENTIFIERINFO];
    let argument = u64::from(finds_zombies.contains(&flavor));
    // SAFETY: the kernel writes at most `size` bytes, which is the size of the buffer.
    filled(|buffer, size| unsafe { libc::proc_pidinfo(pid.raw(), flavor, argument, buffer, size) })
}

/// `T` is a C struct of integers. `fill` returns how many of its bytes the kernel wrote.
fn filled<T: Copy>(fill: impl FnOnce(*mut libc::c_void, libc::c_int) -> libc::c_int) -> Option<T> {
    let size = size_of::<T>() as libc::c_int;
    let mut value = std::mem::MaybeUninit::<T>::zeroed();
    let written = fill(value.as_mut_ptr().cast(), size);
    // SAFETY: the struct holds only integers, so any bytes are a valid value.
    (written == size).then(|| unsafe { value.assume_init() })
}

fn strings(pid: Pid) -> Strings {
    thread_local! {
        /// A scan reads the block of every process, so one buffer serves for all.
        static BLOCK: RefCell<Vec<u8>> = RefCell::new(vec![0; LONGEST_BLOCK]);
    }
    BLOCK.with_borrow_mut(|block| {
        let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.raw()];
        let mut length = block.len();
        // SAFETY: `name` has three parts, and the kernel writes at most `length` bytes to `block`.
        let failed = unsafe {
            libc::sysctl(
                name.as_mut_ptr(),
                3,
                block.as_mut_ptr().cast(),
                &mut length,
                null_mut(),
                0,
            )
        };
        if failed == 0 { procargs::parse(&block[..length]) } else { Strings::default() }
    })
}

fn text(characters: &[libc::c_char]) -> OsString {
    let bytes = characters.iter().map(|character| character.cast_unsigned());
    OsString::from_vec(bytes.take_while(|&byte| byte != 0).collect())
}

/// A tick is a nanosecond on Intel, and 125/3 of one on Apple silicon.
fn from_mach_time(ticks: u64) -> Duration {
    unsafe extern "C" {
        fn mach_timebase_info(numerator_and_denominator: *mut [u32; 2]) -> libc::c_int;
    }
    let mut ratio = [1, 1];
    // SAFETY: the C struct is two `u32`s, which the call fills in.
    unsafe { mach_timebase_info(&mut ratio) };
    Duration::from_nanos(ticks) * ratio[0] / ratio[1].max(1)
}
