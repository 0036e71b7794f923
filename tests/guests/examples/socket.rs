//! Tries to make sockets and to look up a name, and writes whether each was allowed.

use sluicegate_sdk::{Output, Result, activity};
use wasip2::sockets::network::IpAddressFamily::Ipv4;
use wasip2::sockets::{instance_network, ip_name_lookup, tcp_create_socket, udp_create_socket};

#[activity]
fn socket(mut output: Output<str>) -> Result {
    let lookup = ip_name_lookup::resolve_addresses(&instance_network::instance_network(), "localhost")
        .and_then(|found| {
            found.subscribe().block();
            found.resolve_next_address()
        });
    let (tcp, udp) = (tcp_create_socket::create_tcp_socket(Ipv4), udp_create_socket::create_udp_socket(Ipv4));
    write!(output, "{} {} {}", tcp.is_ok(), udp.is_ok(), lookup.is_ok())
}
