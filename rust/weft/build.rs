//! Finds or builds libweft-trace.a, which is the runtime that C programs link too.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn output_of(command: &mut Command, remedy: &str) -> String {
    match command.output() {
        Ok(output) if output.status.success() => String::from_utf8_lossy(&output.stdout).into(),
        Ok(output) => panic!(
            "{command:?} failed; {remedy}\n{}{}",
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr)
        ),
        Err(error) => panic!("cannot run {command:?} ({error}); {remedy}"),
    }
}

fn build_from(source: &Path) -> PathBuf {
    let remedy = "install CMake 3.25 and a C++20 compiler, \
                  or set WEFT_LIB_DIR to a folder that has libweft-trace.a for the target";
    assert!(
        env::var_os("TARGET") == env::var_os("HOST"),
        "for another target, set WEFT_LIB_DIR to a folder that has its libweft-trace.a, \
         or use weft's feature `disable`"
    );
    for folder in ["include", "src/runtime", "src/unwind", "src/wire"] {
        println!("cargo:rerun-if-changed={}", source.join(folder).display());
    }
    let build = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let mut configure = Command::new("cmake");
    configure.arg("-S").arg(source).arg("-B").arg(&build);
    configure.args(["-DWEFT_BUILD_TOOLS=OFF", "-DWEFT_BUILD_EXAMPLES=OFF"]);
    output_of(&mut configure, remedy);
    let jobs = env::var("NUM_JOBS").expect("cargo sets NUM_JOBS");
    let mut compile = Command::new("cmake");
    compile.arg("--build").arg(&build).args(["-j", &jobs]);
    output_of(&mut compile, remedy);
    build.join("lib")
}

fn find_installed() -> PathBuf {
    println!("cargo:rerun-if-env-changed=PKG_CONFIG_PATH");
    let folder = output_of(
        Command::new("pkg-config").args(["--variable=libdir", "weft-trace"]),
        "install weft, or set WEFT_LIB_DIR to a folder that has libweft-trace.a",
    );
    folder.trim_end().into()
}

/// Cargo links again when the library changes.
fn watched(folder: PathBuf) -> PathBuf {
    let library = folder.join("libweft-trace.a");
    println!("cargo:rerun-if-changed={}", library.display());
    folder
}

fn main() {
    println!("cargo:rerun-if-env-changed=WEFT_LIB_DIR");
    if env::var_os("CARGO_FEATURE_DISABLE").is_some() {
        return;
    }
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folder = match env::var_os("WEFT_LIB_DIR") {
        Some(folder) => watched(folder.into()),
        None if source.join("src/runtime/define.cpp").exists() => build_from(&source),
        None => watched(find_installed()),
    };
    println!("cargo:rustc-link-search=native={}", folder.display());
    println!("cargo:rustc-link-lib=static=weft-trace");
}
