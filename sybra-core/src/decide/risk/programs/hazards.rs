//! Programs that are red by their name, or by their subcommand.

use super::Word;

pub(super) const NETWORK: &str = "reaches the network";

/// Why running `name` with `args` is red, if it is.
pub(super) fn of(name: &str, args: &[Word]) -> Option<&'static str> {
    Some(match name {
        "curl" | "wget" | "aria2c" | "http" | "https" | "xh" | "lynx" | "w3m" | "nc" | "ncat"
        | "netcat" | "socat" | "telnet" | "ssh" | "scp" | "sftp" | "ftp" | "lftp" | "tftp"
        | "mosh" | "rsync" | "rclone" | "ssh-copy-id" | "ssh-keyscan" | "ping" | "ping6"
        | "traceroute" | "dig" | "nslookup" | "host" | "whois" | "nmap" | "sendmail" | "mail"
        | "ngrok" | "aws" | "gcloud" | "gsutil" | "az" | "kubectl" | "helm" | "twine" | "uvx" => {
            NETWORK
        }
        "gh" | "glab" | "hub" | "tea" => "acts on a forge",
        "sudo" | "sudoedit" | "doas" | "su" | "runuser" | "pkexec" | "chroot" | "nsenter"
        | "unshare" | "setpriv" | "setcap" | "chown" | "chgrp" | "chattr" | "setfacl" | "mount"
        | "umount" | "passwd" | "useradd" | "usermod" | "userdel" | "visudo" | "docker"
        | "docker-compose" | "podman" => "uses or changes privileges",
        "apt" | "apt-get" | "aptitude" | "dnf" | "yum" | "apk" | "pacman" | "zypper" | "snap"
        | "brew" | "systemctl" | "service" | "launchctl" | "crontab" | "at" | "sysctl"
        | "modprobe" | "iptables" | "nft" | "shutdown" | "reboot" | "halt" | "poweroff" => {
            "changes the system"
        }
        "shred" | "wipefs" | "fdisk" | "parted" | "rimraf" => "destroys data",
        _ if name.starts_with("mkfs") => "destroys data",
        _ if uses_registry(name, args) => NETWORK,
        _ => return None,
    })
}

/// Whether a package manager is told to download or publish. One that only may, as a build does,
/// is ordinary work.
fn uses_registry(name: &str, args: &[Word]) -> bool {
    let (remote, local) = match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "npm" | "pnpm" | "yarn" | "bun" => (
            "install i ci add update up upgrade dlx create publish unpublish login view info \
             search audit outdated",
            "run run-script exec test",
        ),
        "pip" | "pipx" | "uv" | "poetry" | "pdm" | "pipenv" | "conda" | "mamba" | "micromamba" => {
            ("install download add sync lock update upgrade create publish", "run")
        }
        "cargo" => (
            "install add fetch update search info publish yank login owner",
            "run r test t nextest bench build check clippy",
        ),
        "go" => ("get install download tidy", "run test build"),
        "gem" | "bundle" | "composer" => ("install update add require fetch push", "exec"),
        "rustup" => ("install update add", "run"),
        "dotnet" | "mvn" | "gradle" => ("restore nuget deploy publish", "run test"),
        "terraform" | "tofu" => ("init plan apply destroy import", "fmt validate"),
        "openssl" => ("s_client s_server", ""),
        _ => return false,
    };
    let is_in = |list: &str, word: &str| list.split_ascii_whitespace().any(|known| known == word);
    let mut words = args.iter().map(|arg| &*arg.text).take_while(|arg| *arg != "--");
    if words.clone().any(|word| matches!(word, "--offline" | "--no-index" | "--help")) {
        return false;
    }
    let subcommand = words.find(|word| is_in(remote, word) || is_in(local, word));
    subcommand.map_or(name == "yarn" && args.is_empty(), |word| is_in(remote, word))
}
