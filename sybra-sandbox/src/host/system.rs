//! The parts of the operating system that programs need, and that hold no secret.

use std::path::Path;

use sybra_core::HostEnv;

use super::{View, entries};

/// Paths that do not exist are passed over. `/etc` is listed entry by entry, because a jail that
/// root starts could read every key in it. Each entry that exists adds a mount to every start.
const SHOWN: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix/store",
    "/gnu/store",
    "/sys/devices/system/cpu",
    // These can be links into a store.
    "/bin/sh",
    "/usr/bin/env",
    // Programs and libraries.
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/os-release",
    // Certificate authorities.
    "/etc/ca-certificates/extracted",
    "/etc/crypto-policies",
    "/etc/pki/ca-trust",
    "/etc/pki/java",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/openssl.cnf",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/ssl/openssl.cnf",
    // Time, language and tables of names.
    "/etc/fonts",
    "/etc/localtime",
    "/etc/mime.types",
    "/etc/protocols",
    "/etc/services",
    "/etc/terminfo",
    "/etc/zoneinfo",
    // Languages that the system's packages configure here.
    "/etc/R",
    "/etc/java",
    "/etc/maven/logging",
    "/etc/maven/m2.conf",
    "/etc/php",
    "/etc/php.d",
    "/etc/php.ini",
    // macOS.
    "/Applications/Xcode.app",
    "/Library/Apple",
    "/Library/Developer/CommandLineTools",
    "/Library/Frameworks",
    "/Library/Java/JavaVirtualMachines",
    "/Library/Preferences/com.apple.dt.Xcode.plist",
    "/System/Cryptexes",
    "/System/Library",
    "/System/Volumes/Preboot/Cryptexes",
    "/System/iOSSupport",
    "/var/db/dyld",
    "/var/db/timezone",
    "/var/db/xcode_select_link",
    "/var/select/developer_dir",
    "/var/select/sh",
];

/// Places under `/usr` where people keep projects, data and settings.
const HIDDEN: &[&str] =
    &["/usr/src", "/usr/local/src", "/usr/local/var", "/usr/local/etc", "/usr/home"];

/// What programs need from the hidden places.
const EXCEPTED: &[&str] = &[
    "/usr/local/etc/ca-certificates",
    "/usr/local/etc/fonts",
    "/usr/local/etc/openssl@3/cert.pem",
    "/usr/local/etc/openssl@3/openssl.cnf",
    "/usr/local/etc/php",
];

/// The system, without the user's home even if that lies within it.
pub(super) fn view(env: &HostEnv) -> View {
    let mut view = View::default();
    for path in SHOWN {
        view.show(Path::new(path));
    }
    for java in entries(Path::new("/etc")).filter(|path| path.to_string_lossy().contains("/java-"))
    {
        view.show(&java);
    }
    for path in HIDDEN.iter().map(Path::new).chain(env.home()) {
        view.hide(path);
    }
    for path in EXCEPTED {
        view.show(Path::new(path));
    }
    view
}
