# The names of the build's needs are Fedora's. scripts/package builds this on Debian too.
%{!?python3_sitearch: %global python3_sitearch %{_libdir}/python%(/usr/bin/python3 -c "import sysconfig; print(sysconfig.get_python_version())")/site-packages}
# The static library is for linking with any compiler, so it must hold machine code.
%global _lto_cflags %{nil}

Name: weft
Version: 0.1.0
Release: 1%{?dist}
Summary: Tracing toolkit that says why a request was slow
License: MIT
Source0: weft-%{version}.tar.gz
ExclusiveArch: x86_64 aarch64

BuildRequires: gcc-c++ cmake >= 3.25 ninja-build
BuildRequires: cmake(CLI11) cmake(fmt) cmake(nlohmann_json) cmake(pybind11) cmake(tsl-robin-map) cmake(zydis)
BuildRequires: clang protozero-devel pkgconfig(libbpf) pkgconfig(libseccomp)
BuildRequires: pkgconfig(libarchive) pkgconfig(simdjson) pkgconfig(sqlite3)
BuildRequires: pkgconfig(libdw) pkgconfig(libelf) pkgconfig(libzstd) pkgconfig(zlib)
BuildRequires: binutils-devel pkgconfig(libdebuginfod) pkgconfig(liblzma) pkgconfig(libdeflate)
BuildRequires: python3-devel >= 3.11
Requires: libarchive
Recommends: weft-trace-devel

%description
weft puts a program's own tracepoints, kernel events, callstacks and every
instruction of a chosen function on one timeline, with no daemon or kernel
module. It also reads the traces of trace-cmd and LTTng.

%package trace-devel
Summary: One-line tracepoints for C, C++ and Rust programs
Provides: weft-trace-static = %{version}-%{release}

%description trace-devel
A header and a small static library, which needs the C library alone,
and the Rust crates that link it.

%package libs
Summary: Reader of weft, trace-cmd and LTTng traces
Requires: libarchive

%description libs
Reads trace.dat files and CTF traces as one sequence of events in time order.

%package devel
Summary: Headers of weft's reader
Requires: weft-libs%{?_isa} = %{version}-%{release}
Requires: weft-trace-devel%{?_isa} = %{version}-%{release}

%description devel
The reader's C and C++ headers, and its files for pkg-config and CMake.

%package -n python3-weft
Summary: Tracepoints and a reader of traces for Python
Requires: libarchive
Recommends: python3-numpy python3-pandas

%description -n python3-weft
Adds spans, events and counters to a Python program. Reads traces as events,
or as NumPy arrays and pandas DataFrames.

%prep
%setup -q

%build
CFLAGS="%{optflags}" CXXFLAGS="%{optflags}" cmake -S . -B build/rpm -G Ninja \
  -DCMAKE_BUILD_TYPE=None -DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_INSTALL_LIBDIR=%{_lib} \
  -DBUILD_TESTING=OFF -DWEFT_BUILD_EXAMPLES=OFF -DWEFT_BUILD_PYTHON=ON \
  -DPython3_EXECUTABLE=/usr/bin/python3 -DWEFT_INSTALL_PYTHONDIR=%{python3_sitearch} %{?cmake_arguments}
cmake --build build/rpm %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build/rpm

%files
%license LICENSE
%doc %{_datadir}/doc/weft
%{_bindir}/weft
%{_mandir}/man1/weft*.1*
%{_datadir}/bash-completion/completions/weft
%{_datadir}/fish/vendor_completions.d/weft.fish
%{_datadir}/zsh/site-functions/_weft

%files trace-devel
%license LICENSE
%dir %{_includedir}/weft
%{_includedir}/weft/define.h
%{_includedir}/weft/detail
%{_includedir}/weft/trace.h
%dir %{_libdir}/cmake/weft
%{_libdir}/cmake/weft/weft-config*.cmake
%{_libdir}/cmake/weft/weft-trace-targets*.cmake
%{_libdir}/libweft-trace.a
%{_libdir}/pkgconfig/weft-trace.pc
%{_datadir}/weft

%files libs
%license LICENSE
%{_libdir}/libweft.so.0*

%files devel
%{_includedir}/weft/*.hpp
%{_includedir}/weft/arrow.h
%{_includedir}/weft/export.h
%{_includedir}/weft/reader.h
%{_libdir}/cmake/weft/weft-targets*.cmake
%{_libdir}/libweft.so
%{_libdir}/pkgconfig/weft.pc

%files -n python3-weft
%license LICENSE
%{python3_sitearch}/weft
