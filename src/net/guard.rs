//! The addresses that a page may not come from. Every hop's URL and DNS answer is judged here.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

use crate::config::{Config, settings};

/// Metadata services outside the link-local range: Alibaba, Azure and Oracle.
const METADATA_V4: [Ipv4Addr; 3] = [
    Ipv4Addr::new(100, 100, 100, 200),
    Ipv4Addr::new(168, 63, 129, 16),
    Ipv4Addr::new(192, 0, 0, 192),
];
/// The first two groups of the IPv6 ones: AWS, Google and Oracle.
const METADATA_V6: [[u16; 2]; 3] = [[0xfd00, 0xec2], [0xfd20, 0xce], [0xfd00, 0xc1]];
const METADATA_NAMES: [&str; 6] = [
    "instance-data",
    "instance-data.ec2.internal",
    "metadata",
    "metadata.goog",
    "metadata.google.internal",
    "metadata.tencentyun.com",
];
const METADATA: &str = "Link-local and cloud metadata addresses are never fetched.";
const PRIVATE: &str =
    "Private addresses are not fetched while CHATCLI_WEBFETCH_BLOCK_PRIVATE is on.";

#[derive(Clone, Copy)]
pub struct Guard {
    block_private: bool,
}

impl Guard {
    pub fn of(config: &Config) -> Self {
        Self { block_private: config.get(&settings::WEB_BLOCK_PRIVATE) }
    }

    pub fn check_url(self, url: &Url) -> Result<(), &'static str> {
        match url.host().filter(|_| matches!(url.scheme(), "http" | "https")) {
            None => Err("Only http:// and https:// addresses are fetched."),
            Some(Host::Domain(name)) if METADATA_NAMES.contains(&name.trim_end_matches('.')) => {
                Err(METADATA)
            }
            Some(Host::Domain(_)) => Ok(()),
            Some(Host::Ipv4(address)) => self.check_address(address.into()),
            Some(Host::Ipv6(address)) => self.check_address(address.into()),
        }
    }

    pub fn check_address(self, address: IpAddr) -> Result<(), &'static str> {
        let (forbidden, private) = match address {
            IpAddr::V4(v4) => {
                let [first, second, ..] = v4.octets();
                let process = first == 100 && (64..128).contains(&second);
                let private = v4.is_private() || v4.is_loopback() || first == 0 || process;
                (v4.is_link_local() || METADATA_V4.contains(&v4), private)
            }
            IpAddr::V6(v6) => {
                carried_v4(v6).map_or(Ok(()), |v4| self.check_address(v4.into()))?;
                let metadata = METADATA_V6.iter().any(|prefix| v6.segments().starts_with(prefix));
                (v6.is_unicast_link_local() || metadata, v6.is_unique_local() || v6.is_loopback())
            }
        };
        match (forbidden, private && self.block_private) {
            (true, _) => Err(METADATA),
            (_, true) => Err(PRIVATE),
            _ => Ok(()),
        }
    }
}

/// The IPv4 address inside a mapped, compatible, NAT64 or 6to4 one.
fn carried_v4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0x64, 0xff9b, .., high, low] | [0x2002, high, low, ..] => {
            Some((u32::from(high) << 16 | u32::from(low)).into())
        }
        _ => address.to_ipv4(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nothing here is ever connected to.
    #[test]
    fn addresses_are_judged_in_every_spelling() {
        let never = [
            "http://169.254.169.254/latest",
            "http://169.254.0.1",
            "http://2852039166",
            "http://0xa9.0xfe.0xa9.0xfe",
            "http://0251.0376.0251.0376",
            "http://example.com@169.254.169.254",
            "http://[::ffff:169.254.169.254]",
            "http://[64:ff9b::a9fe:a9fe]",
            "http://[2002:a9fe:a9fe::]",
            "http://[fe80::1]",
            "http://[fd00:ec2::254]",
            "http://100.100.100.200",
            "http://168.63.129.16",
            "https://METADATA.google.internal./",
            "file:///etc/hosts",
            "ftp://example.com",
        ];
        let private = [
            "http://127.0.0.1:3000",
            "http://10.0.0.1",
            "http://[::1]",
            "http://0.0.0.0",
            "http://[fd12::1]",
            "http://[::ffff:192.168.0.1]",
            "http://100.64.0.1",
        ];
        let public = [
            "https://example.com",
            "http://203.0.113.7",
            "http://[2001:db8::1]",
            "https://metadata.example.com",
        ];
        for (urls, expected) in
            [(&never[..], [false, false]), (&private, [true, false]), (&public, [true, true])]
        {
            for url in urls {
                let allowed = |block_private| {
                    Guard { block_private }.check_url(&url.parse().unwrap()).is_ok()
                };
                assert_eq!([allowed(false), allowed(true)], expected, "{url}");
            }
        }
    }
}
