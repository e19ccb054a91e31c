# Programs land in build/bin. The targets are listed in the README.

PREFIX ?= /usr/local
BUILD ?= build
CXXFLAGS ?= -O2
CCACHE ?= $(shell command -v ccache)
JOBS ?= $(shell nproc)
UNITY ?= 1

WARNINGS := -Wall -Wextra -Wconversion $(if $(WERROR),-Werror)
# clang 19 reports a deprecation inside libstdc++ 12's own stable_sort. g++ still reports those that we cause.
FOR_CLANG := -U__DEPRECATED
IS_CLANG := $(findstring clang,$(CXX))
WARNINGS += $(if $(IS_CLANG),$(FOR_CLANG))
LANGUAGE := -std=c++20 -pthread -Ilib -Iinclude
# Unit tests are many and short, so the time to compile them matters more than the time to run them.
TEST_FLAGS := -O0 -Itests/unit -Itests/fuzz -DDOCTEST_CONFIG_SUPER_FAST_ASSERTS
sanitize.asan := -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
sanitize.tsan := -fsanitize=thread
COMPILE = $(CCACHE) $(CXX) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CXXFLAGS)

# Precompiled headers about halve the time to compile. Tests need their own, since their flags differ.
header_for = $(BUILD)/precompiled/$(if $(filter tests/%,$1),tests,programs).hpp
INCLUDE_HEADER = $(if $(IS_CLANG),,-fpch-preprocess) -include $(call header_for,$<)
# This file sets a macro before it includes fmt.
$(BUILD)/obj/lib/sys/text/formatting.o: INCLUDE_HEADER :=
# libmongoc is optional, and is loaded at run time, so only this folder needs its headers.
MONGOC := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I libmongoc-1.0 2>/dev/null))
$(BUILD)/obj/lib/mongo/client.o $(BUILD)/unity/lib/mongo.o tidy/$(BUILD)/unity/lib/mongo.cpp: private LANGUAGE += $(MONGOC)
PRECOMPILE := $(if $(IS_CLANG),-fpch-instantiate-templates -Xclang -fno-pch-timestamp)
export CCACHE_SLOPPINESS := pch_defines,time_macros,include_file_mtime,include_file_ctime

PROGRAMS := $(notdir $(wildcard cmd/*))
SUITES := $(notdir $(patsubst %/,%,$(wildcard tests/unit/*/)))
suites.asan := $(SUITES)
# Those that start threads. The suite of sys could not join them: TSan turns vfork into fork.
suites.tsan := batch control govern
FUZZERS := $(basename $(notdir $(wildcard tests/fuzz/targets/*.cpp)))

# What each program and each unit suite links: folders of lib/, in the order that includes point.
CORE := cli sys
uses.mr-coord := mapreduce launch $(CORE)
uses.mr-work := $(uses.mr-coord)
uses.ebatch := batch govern launch $(CORE)
uses.binlog-fetch := binlog source govern mysql control ddl bson changes $(CORE)
uses.row-sink := sink source govern mongo mysql control ddl bson changes $(CORE)
uses.oplog-fetch := oplog source govern mongo control bson changes $(CORE)
uses.mapreduce := $(uses.mr-coord)
uses.batch := $(uses.ebatch)
uses.source := source govern control bson changes $(CORE)
uses.binlog := $(uses.binlog-fetch)
uses.oplog := $(uses.oplog-fetch)
uses.ddl := ddl changes $(CORE)
uses.mysql := mysql changes $(CORE)
uses.mongo := mongo bson changes $(CORE)
uses.sink := $(uses.row-sink)
uses.fuzz := sink binlog oplog batch mapreduce source mongo mysql control ddl bson changes govern launch $(CORE)
uses = $(or $(uses.$1),$(filter-out $(CORE),$1) $(CORE))

# The system libraries that each folder of lib/ calls. --as-needed drops those that a program does not reach.
libs.sys := -lfmt -lzstd -lisal -lbz2 -llzma -luriparser -luv -lxxhash
libs.mapreduce := -lre2 -lsimdjson -lutf8proc -ldl
libs.ddl := -lutf8proc
libs.govern := -lhiredis
libs.binlog := -ldeflate -lcrypto
libs.source := -lutf8proc -lcrypto
libs.changes := -lsimdjson -lutf8proc
libs.bson := -lsimdjson
libs.mysql := -lmariadb -lssl -lcrypto
libs.sink := -lsqlite3 -lpq -lrdkafka

# These two start once for each command or slot, and loading shared libraries would be most of their cost.
# With -z now, a forked supervisor need not look up symbols again.
quick.govern := -static-libstdc++ -static-libgcc -l:libhiredis.a -Wl,--gc-sections,-z,now
quick.ebatch := $(quick.govern)

sources = $(sort $(shell find $1 -name '*.cpp' 2>/dev/null))
# Each folder is compiled as one unit, which about halves the time, unless UNITY=0. The files of sys and cli
# stay apart, so that a program links only the libraries that it calls. A fuzzer replaces the HTTP client.
APART := $(if $(filter 0,$(UNITY)),%,tests/% examples/% lib/preload/% lib/sys/% lib/cli/% %/embedded_library.cpp \
  %/http_client.cpp)
single_files = $(filter $(APART),$(call sources,$1))
unity_files = $(patsubst %/,$(BUILD)/unity/%.cpp,$(sort $(dir $(filter-out $(APART),$(call sources,$1)))))
objects = $(patsubst %.cpp,$(BUILD)/obj/%.o,$(call single_files,$1)) $(patsubst %.cpp,%.o,$(call unity_files,$1))
archives = $(foreach folder,$(call uses,$1),$(BUILD)/lib/$(folder).a)
link = $(CXX) $(CXXFLAGS) -pthread -Wl,--as-needed $(LDFLAGS) -o $@ $^ $(quick.$1) \
       $(foreach folder,$(call uses,$1),$(libs.$(folder))) $(LDLIBS)
parallel_make = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
# Goals that only compile use every core, unless the command line has its own -j. The others call parallel_make.
ifeq ($(MAKELEVEL)$(filter-out all $(PROGRAMS) test-programs install tidy,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(JOBS)
endif

.DEFAULT_GOAL := all
.PHONY: all $(PROGRAMS) test-programs demo test test-mysql test-mongodb test-slurm test-long
.PHONY: asan tsan test-asan test-tsan fuzz bench lint tidy format install uninstall deb clean
.SUFFIXES:
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

all: $(PROGRAMS)
$(PROGRAMS): %: $(BUILD)/bin/%
mr-coord: mr-work
test-programs: all $(SUITES:%=$(BUILD)/tests/%)

$(BUILD)/bin/%: $$(call objects,cmd/$$*) $$(call archives,$$*)
	@mkdir -p $(@D)
	$(call link,$*)

$(BUILD)/tests/%: $$(call objects,tests/unit/$$*) $(BUILD)/obj/tests/unit/main.o $$(call archives,$$*)
	@mkdir -p $(@D)
	$(call link,$*)

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/targets/%.o $(BUILD)/obj/tests/fuzz/fuzz.o \
  $$(if $$(filter options,$$*),$(BUILD)/obj/cmd/mr-coord/question_options.o) $$(call archives,fuzz)
	@mkdir -p $(@D)
	$(call link,fuzz) -fsanitize=fuzzer

# The folders are prerequisites so that a deleted source leaves the archive.
$(BUILD)/lib/%.a: $$(call objects,lib/$$*) $$(shell find lib/$$* -type d 2>/dev/null)
	@mkdir -p $(@D) && rm -f $@
	@$(AR) qcs $@ $(filter %.o,$^)

# An object waits for the check of its folder's packages, which names what is missing.
$(BUILD)/obj/%.o: %.cpp $$(call header_for,$$*).gch | $(BUILD)/found/$$(word 2,$$(subst /, ,$$*))
	@mkdir -p $(@D)
	$(COMPILE) $(if $(filter tests/%,$<),$(TEST_FLAGS)) $(INCLUDE_HEADER) -MMD -MP -c $< -o $@

$(BUILD)/unity/%.o: $(BUILD)/unity/%.cpp $$(call header_for,$$*).gch | $(BUILD)/found/$$(word 2,$$(subst /, ,$$*))
	$(COMPILE) $(if $(IS_CLANG),,-Wno-subobject-linkage) $(INCLUDE_HEADER) -iquote . -MMD -MP -c $< -o $@

$(BUILD)/unity/%.cpp: %/.
	@mkdir -p $(@D)
	@printf '#include "%s"\n' $(filter-out $(APART),$(sort $(wildcard $*/*.cpp))) >$@

# The library that is preloaded into users' programs travels inside mr-work. It takes no sanitizer, and its
# dlopen() needs the tail call that -O2 makes.
PRELOAD := $(BUILD)/lib/preload.so
$(PRELOAD): $(wildcard lib/preload/*) | $(BUILD)/found/sys
	@mkdir -p $(@D)
	$(CXX) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) -O2 -U_FORTIFY_SOURCE -fPIC -fvisibility=hidden -fno-exceptions \
	  -fno-delete-null-pointer-checks -shared -s -Wl,--as-needed,-z,defs -o $@ $(filter %.cpp,$^)

$(BUILD)/obj/lib/mapreduce/dependencies/embedded_library.o: lib/mapreduce/dependencies/embedded_library.cpp $(PRELOAD)
	@mkdir -p $(@D)
	$(CXX) $(LANGUAGE) $(WARNINGS) -Wa,-I$(dir $(PRELOAD)) -c $< -o $@

$(BUILD)/precompiled/%.hpp.gch: lib/sys/precompiled.hpp | $(BUILD)/found/sys
	@mkdir -p $(@D) && cp $< $(@:.gch=)
	$(COMPILE) $(if $(filter tests,$*),$(TEST_FLAGS)) $(PRECOMPILE) -xc++-header -c $(@:.gch=) -o $@

$(BUILD)/found/%: scripts/packages.txt
	@CXX='$(CXX)' scripts/packages check $*
	@mkdir -p $(@D) && touch $@

demo:
	@scripts/packages install build demo
	@$(parallel_make) -s all
	@BIN=$(abspath $(BUILD)/bin) examples/demo/run

test:
	@scripts/packages install build demo unit test
	@$(parallel_make) -s test-programs
	@BUILD=$(BUILD) scripts/run-tests $(SUITES:%=$(BUILD)/tests/%) tests/bats/*.bats

test-mysql:
	$(if $(MYSQLD),,$(error name the server to test against: make test-mysql MYSQLD=/path/to/mysqld))
	@scripts/packages install build test
	@$(parallel_make) -s all
	@BUILD=$(BUILD) MYSQLD=$(abspath $(MYSQLD)) scripts/run-tests $$(cat tests/bats/mysql/suite.txt)

test-mongodb:
	$(if $(MONGOD),,$(error name the server to test against: make test-mongodb MONGOD=/path/to/mongod))
	@scripts/packages install build test
	@$(parallel_make) -s all
	@BUILD=$(BUILD) MONGOD=$(abspath $(MONGOD)) scripts/run-tests tests/bats/mongodb/*.bats

test-slurm:
	@scripts/packages install build test slurm
	@$(parallel_make) -s all
	@BUILD=$(BUILD) TEST_JOBS=1 scripts/run-tests tests/bats/slurm/*.bats

test-long:
	@scripts/packages install build test
	@$(parallel_make) -s all
	@BUILD=$(BUILD) TEST_JOBS=1 BATS_TEST_TIMEOUT=3600 MONGOD=$(abspath $(MONGOD)) scripts/run-tests \
	  $$(grep -$(if $(MONGOD),l '',L helpers/mongo) tests/bats/long/*.bats)

asan tsan:
	@scripts/packages install build unit clang
	@$(parallel_make) -s test-programs BUILD=$(BUILD)/$@ \
	  SUITES='$(suites.$@)' CXX=clang++-19 CXXFLAGS='-g1 $(sanitize.$@)'

test-asan test-tsan: test-%: %
	@scripts/packages install test
	@BUILD=$(BUILD)/$* tests/sanitizers/run $(suites.$*:%=$(BUILD)/$*/tests/%) $$(cat tests/sanitizers/$*.txt)

fuzz:
	@scripts/packages install build test clang
	@$(parallel_make) -s all
	@$(parallel_make) -s BUILD=$(BUILD)/fuzz CXX=clang++-19 CXXFLAGS='-O1 -g1 $(sanitize.asan) -fsanitize=fuzzer-no-link' \
	  $(FUZZERS:%=$(BUILD)/fuzz/fuzzers/%)
	@BUILD=$(BUILD) tests/fuzz/run $(BUILD)/fuzz/fuzzers $(or $(ONLY),$(FUZZERS))

bench:
	@scripts/packages install build test bench
	@$(parallel_make) -s all
	@BUILD=$(BUILD) bench/run $(ONLY)

lint:
	@scripts/packages install build unit lint
	@scripts/lint
	@$(parallel_make) -k tidy BUILD=$(BUILD)/lint

TIDIED := $(or $(ONLY),cmd lib tests examples)
tidy: $(addprefix tidy/,$(call unity_files,$(TIDIED)) $(call single_files,$(TIDIED)))
tidy/%: %
	@scripts/tidy $* $(LANGUAGE) -iquote . $(WARNINGS) $(FOR_CLANG) $(if $(filter tests/%,$*),$(TEST_FLAGS))

format:
	@scripts/lint --fix

ROOT := $(DESTDIR)$(PREFIX)
MANUAL := $(notdir $(wildcard man/*))
COMPLETIONS := share/bash-completion/completions
UNIT := lib/systemd/system/millrace@.service
man_path = share/man/man$(subst .,,$(suffix $1))/$1
GUIDES := README.md $(wildcard docs/*.md examples/*/*)
DOC := share/doc/millrace
INSTALLED = $(GUIDES:%=$(DOC)/%) $(PROGRAMS:%=bin/%) $(PROGRAMS:%=$(COMPLETIONS)/%) \
  include/millrace/mapreduce.h $(UNIT) $(foreach page,$(MANUAL),$(call man_path,$(page)))

install: all
	install -D -t '$(ROOT)/bin' $(PROGRAMS:%=$(BUILD)/bin/%)
	$(foreach page,$(MANUAL),install -D -m 644 man/$(page) '$(ROOT)/$(call man_path,$(page))' &&) true
	$(foreach name,$(PROGRAMS),install -D -m 644 packaging/completion.bash '$(ROOT)/$(COMPLETIONS)/$(name)' &&) true
	$(foreach file,$(GUIDES),install -D -m $$([ -x $(file) ] && echo 755 || echo 644) $(file) '$(ROOT)/$(DOC)/$(file)' &&) true
	install -D -m 644 -t '$(ROOT)/include/millrace' include/millrace/mapreduce.h
	sed 's|PATH=/usr/local/bin|PATH=$(PREFIX)/bin|' examples/service/millrace@.service | \
	  install -D -m 644 /dev/stdin '$(ROOT)/$(UNIT)'

uninstall:
	rm -f $(foreach file,$(INSTALLED),'$(ROOT)/$(file)')
	for folder in '$(ROOT)/include/millrace' '$(ROOT)/$(DOC)'/examples/* '$(ROOT)/$(DOC)'/* '$(ROOT)/$(DOC)'; do \
	  [ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder"; done

deb:
	@scripts/packages install build deb
	@rm -rf $(BUILD)/deb
	@$(parallel_make) -s install PREFIX=/usr DESTDIR=$(abspath $(BUILD))/deb/debian/millrace
	@packaging/make-deb $(BUILD)/deb

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj $(BUILD)/unity -name '*.d' 2>/dev/null)
