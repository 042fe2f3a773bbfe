pkg_check_modules(fatbin_codecs REQUIRED IMPORTED_TARGET GLOBAL libzstd liblz4)
lockstep_library(fatbin LINK lockstep-support PkgConfig::fatbin_codecs)
