//! Logins and the keychain's file fallback.
