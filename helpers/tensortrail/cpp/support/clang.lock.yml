# Written by ./lab lock, from sources with checksum 821718462 64
channels:
  - conda-forge
dependencies:
  - _openmp_mutex=4.5=20_gnu
  - clang-21=21.1.8=default_h99862b1_4
  - compiler-rt21=21.1.8=hb700be7_1
  - compiler-rt21_linux-64=21.1.8=hffcefe0_1
  - icu=78.3=py310h44b86e0_2
  - libclang-cpp21.1=21.1.8=default_h99862b1_4
  - libgcc=16.2.0=ha9f2e26_7
  - libgomp=16.2.0=he0feb66_7
  - libiconv=1.18=h0cb94f2_3
  - libllvm21=21.1.8=h474f4eb_1
  - liblzma=5.8.3=hb03c661_1
  - libstdcxx=16.2.0=h934c35e_7
  - libxml2-16=2.15.4=hf3af7cc_1
  - libxml2=2.15.4=h7df9aa5_1
  - libzlib=1.3.2=h25fd6f3_3
  - lld=21.1.8=hef48ded_1
  - zstd=1.5.7=hb78ec9c_7
