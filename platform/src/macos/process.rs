//! The process table, from libproc and sysctl.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::time::{Duration, SystemTime};

use super::procargs::{self, Strings};
use crate::process::{Entry, State};
use crate::{Identity, Pid};

/// Room for processes that start between asking for the count and asking for the list.
const SPARE_SLOTS: usize = 256;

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

pub fn entry(pid: Pid) -> Option<Entry> {
    let bsd: libc::proc_bsdinfo = info(pid, libc::PROC_PIDTBSDINFO)?;
    let task: Option<libc::proc_taskinfo> = info(pid, libc::PROC_PIDTASKINFO);
    let session = crate::process::session(pid);
    Some(Entry {
        id: Identity { pid, start: bsd.pbi_start_tvsec * 1_000_000 + bsd.pbi_start_tvusec },
        parent: Pid::new(bsd.pbi_ppid.cast_signed()),
        group: Pid::new(bsd.pbi_pgid.cast_signed()),
        session,
        state: match bsd.pbi_status {
            libc::SZOMB => State::Zombie,
            libc::SSTOP => State::Stopped,
            _ => State::Running,
        },
        name: text(&bsd.pbi_comm).to_string_lossy().into_owned(),
        cpu: from_mach_time(task.map_or(0, |task| task.pti_total_user + task.pti_total_system)),
        resident_bytes: task.map_or(0, |task| task.pti_resident_size),
    })
}

pub fn parent_quickly(_: Pid) -> Option<Pid> {
    None
}

pub fn owner(pid: Pid) -> Option<u32> {
    info::<libc::proc_bsdinfo>(pid, libc::PROC_PIDTBSDINFO).map(|bsd| bsd.pbi_uid)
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

/// `T` is the C struct that goes with `flavor`.
fn info<T: Copy>(pid: Pid, flavor: libc::c_int) -> Option<T> {
    let size = size_of::<T>() as libc::c_int;
    let mut value = std::mem::MaybeUninit::<T>::zeroed();
    // SAFETY: the kernel writes at most `size` bytes. These structs hold only integers, so any
    // bytes are a valid value.
    unsafe {
        let written = libc::proc_pidinfo(pid.raw(), flavor, 0, value.as_mut_ptr().cast(), size);
        (written == size).then(|| value.assume_init())
    }
}

fn strings(pid: Pid) -> Strings {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.raw()];
    // `kern.argmax`: with a smaller buffer the kernel returns the end of the block, not its start.
    let mut block = vec![0u8; 1 << 20];
    let mut length = block.len();
    // SAFETY: `name` has three parts, and the kernel writes at most `length` bytes to `block`.
    let failed = unsafe {
        libc::sysctl(name.as_mut_ptr(), 3, block.as_mut_ptr().cast(), &mut length, null_mut(), 0)
    };
    if failed == 0 { procargs::parse(&block[..length]) } else { Strings::default() }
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
