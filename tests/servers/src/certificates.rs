use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// A private authority and two certificates that it signed, made by `openssl`.
///
/// The files are `ca.pem`, `server.pem` (for 127.0.0.1), `server.key`, `client.pem` and
/// `client.key`.
#[derive(Debug)]
pub struct Certificates {
    folder: TempDir,
}

impl Certificates {
    /// Makes new ones.
    pub fn generate() -> Self {
        let folder = TempDir::new().expect("a temporary folder can be made");
        let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=critical,CA:FALSE \
                      -addext subjectAltName=IP:127.0.0.1";
        for (name, options) in [("ca", ""), ("server", signed), ("client", signed)] {
            let arguments = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 \
                 -subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
            );
            let output = Command::new("openssl")
                .args(arguments.split_whitespace())
                .current_dir(&folder)
                .output()
                .expect("openssl is installed");
            assert!(output.status.success(), "{output:?}");
        }
        Self { folder }
    }

    /// The path of one of the files.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}
