//! Which addresses are on the public internet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Whether `address` is beyond this machine, whose addresses are `own`, and its private networks.
pub(super) fn is_public(address: IpAddr, own: &[IpAddr]) -> bool {
    if own.contains(&address) {
        return false;
    }
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => match carried_v4(address) {
            Some(carried) => is_public(carried.into(), own),
            None => is_public_v6(address),
        },
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    !matches!(
        address.octets(),
        [0 | 127, ..] // unspecified and loopback
            | [10, ..] | [172, 16..=31, ..] | [192, 168, ..] // private
            | [100, 64..=127, ..] // carrier-grade NAT, and mesh VPNs
            | [169, 254, ..] // link-local, where most clouds keep their metadata
            | [192, 0, 0, _] | [168, 63, 129, 16] // where the others do
            | [224..=255, ..] // multicast, reserved and broadcast
    )
}

/// Global unicast, apart from Teredo tunnels.
fn is_public_v6(address: Ipv6Addr) -> bool {
    let [first, second, ..] = address.segments();
    (0x2000..=0x3fff).contains(&first) && (first, second) != (0x2001, 0)
}

/// The IPv4 address that packets for a mapped, NAT64 or 6to4 address end up at.
fn carried_v4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => Some((u32::from(high) << 16 | u32::from(low)).into()),
        _ => None,
    }
}
