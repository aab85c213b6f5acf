PYTHON ?= python3
WORKERS ?= 2
MINUTES ?= 5
# Pinned, because the newest torch brings several GB of CUDA libraries that the tests do not use.
TORCH := torch==2.13.0
VENV := .venv
BIN := $(VENV)/bin
METAGPT_VENV := .venv-metagpt
NO_METAGPT := Name a checkout of MetaGPT 1.0: make test-metagpt METAGPT=path
LOCK := constraints-dev.txt
PYTEST := $(BIN)/pytest -n $(WORKERS)
# The tests that never use the database fixtures, and so gain nothing from another PostgreSQL.
NO_DATABASE := tests/documents tests/embedded tests/inference
# The tests that need neither torch nor another framework.
CORE := tests/admin tests/backup tests/cli tests/connections tests/documents tests/embedded tests/engine tests/kinds \
	tests/migrations tests/reports tests/test_client.py tests/test_collection.py tests/test_model.py \
	tests/importing tests/recall --ignore=tests/cli/test_mcp.py \
	--ignore=tests/kinds/messages/test_gemini_objects.py --ignore=tests/kinds/messages/test_library_objects.py
OLDER ?= 15 16 17
FLOORS_VENV := .venv-floors

.PHONY: revision demo lint test test-system test-older test-citus test-floors test-browser soak test-newest test-metagpt lock bench

demo: $(VENV)/.installed
	$(BIN)/python examples/assistant.py

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(PYTEST) -m "not system"

# The tests that need a system package or a second environment.
test-system: $(VENV)/.installed-dev
	$(BIN)/pytest -m system

# The database tests on PostgreSQL 15 to 17, or on those that OLDER names. The first run builds pgvector for 15 and 16,
# from the folder that PGVECTOR_SOURCE names.
test-older: $(VENV)/.installed-dev
	for major in $(OLDER); do \
		$(BIN)/python -m tools.older_postgres $$major $(if $(PGVECTOR_SOURCE),"$(PGVECTOR_SOURCE)") && \
		MEMDB_TEST_POSTGRES=$$major env -u MEMDB_TEST_URL \
			$(PYTEST) -m "not system and not released" $(addprefix --ignore=,$(NO_DATABASE)) || exit 1; \
	done

# The database tests and the model test on a running Citus cluster, whose coordinator MEMDB_TEST_URL names.
test-citus: $(VENV)/.installed-dev
	$(BIN)/python -m tests.support.citus
	$(PYTEST) -m "not system" $(addprefix --ignore=,$(NO_DATABASE))

# The page of `memdb web`, in the Chromium on PATH, or in the browser that CHROMIUM names.
test-browser: $(VENV)/.installed-dev
	$(BIN)/pytest tests/web/browser

# Tries the oldest versions that pyproject.toml allows.
test-floors: $(FLOORS_VENV)/.installed
	$(FLOORS_VENV)/bin/pytest -n $(WORKERS) -m "not system" $(CORE)

$(FLOORS_VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	grep -Eo '"[a-z0-9-]+(\[[a-z]+\])?>=[0-9.]+' pyproject.toml | sed -E 's/"//; s/\[.*\]//; s/>=/==/' > $(@D)/floors.txt
	$(@D)/bin/python -m pip install --quiet --constraint $(@D)/floors.txt --editable ".[openai]" \
		asyncpg bm25s hypothesis networkx pytest pytest-asyncio pytest-xdist reportlab
	touch $@

# The model test, with killed connections and restarts, on a server that it starts. SEED repeats a run's choices.
soak: $(VENV)/.installed-dev
	$(BIN)/python -m tests.model.soak --minutes $(MINUTES) $(if $(SEED),--seed $(SEED))

# Tries the newest versions that pyproject.toml allows. To adopt them: make lock VENV=.venv-newest
test-newest: | .venv-newest/bin/python
	.venv-newest/bin/python -m pip install --quiet --upgrade --upgrade-strategy eager $(TORCH) --editable ".[dev]"
	touch .venv-newest/.installed-dev
	$(MAKE) test VENV=.venv-newest

# Runs tests/inside_metagpt against a checkout of MetaGPT 1.0, which is only read: make test-metagpt METAGPT=path
test-metagpt: $(METAGPT_VENV)/.installed
	$(if $(METAGPT),,$(error $(NO_METAGPT)))
	PYTHONPATH="$(abspath $(METAGPT))" $(METAGPT_VENV)/bin/pytest --disable-warnings tests/inside_metagpt

# MetaGPT's requirements and its rag extra. Its lancedb release cannot be installed, and its rerankers need torch.
# uv installs them, because pip backtracks through these pins for many minutes.
$(METAGPT_VENV)/.installed: pyproject.toml
	$(if $(METAGPT),,$(error $(NO_METAGPT)))
	$(PYTHON) -m venv $(@D)
	sed 's/^lancedb==.*/lancedb/' "$(METAGPT)/requirements.txt" > $(@D)/requirements.txt
	grep -Eo '(llama-index|docx2txt)[a-z0-9-]*==[0-9.]+' "$(METAGPT)/setup.py" | grep -v rerank >> $(@D)/requirements.txt
	$(@D)/bin/python -m pip install --quiet uv
	$(@D)/bin/uv pip install --quiet --python $(@D) -r $(@D)/requirements.txt hypothesis pytest pytest-asyncio --editable .
	touch $@

# Pins what is installed in VENV. A suffix such as +cpu is dropped, because only one index would have that build.
lock:
	pins=$$($(BIN)/python -m pip list --format=freeze --exclude memdb --exclude pip) && \
	{ echo '# The versions that development uses. Written by `make lock`.'; echo "$$pins" | sed 's/+.*//'; } > $(LOCK)

# Writes migrations/versions/NNNN_$(NAME) from what changed in the sql/ folders. See docs/architecture.md.
revision: $(VENV)/.installed-dev
	$(BIN)/python -m tools.revision $(NAME)

bench: .venv-bench/.installed
	.venv-bench/bin/python -m benchmarks.speed

.venv/bin/python .venv-newest/bin/python .venv-bench/bin/python:
	$(PYTHON) -m venv $(@:/bin/python=)

# An environment is brought up to date in place, never wiped.
$(VENV)/.installed: pyproject.toml $(LOCK) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint $(LOCK) --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml $(LOCK) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint $(LOCK) $(TORCH) --editable ".[dev]"
	touch $@ $(VENV)/.installed

.venv-bench/.installed: pyproject.toml benchmarks/speed/requirements.txt | .venv-bench/bin/python
	.venv-bench/bin/python -m pip install --quiet --requirement benchmarks/speed/requirements.txt --editable .
	touch $@
