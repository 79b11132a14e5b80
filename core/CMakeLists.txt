tenfold_folder(tenfold_core . absl::inlined_vector absl::statusor absl::str_format absl::strings)
