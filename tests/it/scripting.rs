//! `chatcli -p` as a script uses it.
