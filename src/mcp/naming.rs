//! The names under which the servers' tools are offered to the model.

use std::collections::{HashMap, HashSet};

use crate::tools::names;

/// Gives `mcp_<tool>` for each pair of server and tool. The server's name is added where two
/// servers clash, and a digest where that is still not unique.
pub fn unique_names(tools: &[(&str, &str)]) -> Vec<String> {
    let plain = |tool: &str| names::safe(&format!("mcp_{tool}"));
    let mut owners = HashMap::<_, HashSet<_>>::new();
    for (server, tool) in tools {
        owners.entry(plain(tool)).or_default().insert(server);
    }

    let mut wishes = Vec::new();
    let mut claims = HashMap::<_, usize>::new();
    for (server, tool) in tools {
        let has_clash = owners[&plain(tool)].len() > 1;
        let wish = if has_clash { format!("mcp_{server}_{tool}") } else { format!("mcp_{tool}") };
        *claims.entry(names::safe(&wish)).or_default() += 1;
        wishes.push(wish);
    }

    let mut unique = Vec::new();
    for (wish, (server, tool)) in wishes.iter().zip(tools) {
        let name = names::safe(wish);
        // Of several that come to one name, the one that is really called so keeps it.
        let is_own_name = name == *wish && name == format!("mcp_{tool}");
        if claims[&name] == 1 || is_own_name {
            unique.push(name);
        } else {
            unique.push(names::with_digest(&name, &format!("{server}\n{tool}")));
        }
    }
    unique
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_server_is_named_only_where_two_clash() {
        let names = unique_names(&[("a", "read"), ("b", "read"), ("b", "write")]);
        assert_eq!(names, ["mcp_a_read", "mcp_b_read", "mcp_write"]);
    }

    #[test]
    fn a_name_that_had_to_change_gives_way_to_one_that_did_not() {
        let names = unique_names(&[("a", "x.y"), ("a", "x_y")]);
        assert_eq!(names[1], "mcp_x_y");
        assert!(names[0].starts_with("mcp_x_y_"), "{names:?}");
    }
}
