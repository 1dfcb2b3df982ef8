# Runs gpumatrix's stacks on self-hosted GPU runners, and publishes the table. In the repository's settings:
#
# 1. Actions, General: require approval for all external contributors. A fork can edit or add a workflow,
#    so only this setting keeps it off your runners.
# 2. Variables: set GPUMATRIX_RUNNERS to one runner label for each kind of GPU, such as ["p40", "a100"].
#    Without it, no GPU job runs, and the records in reports/runs are still published.
# 3. Pages: choose GitHub Actions as the source.
#
# A pull request runs when it is given the label gpu-tests, at the commit that it has then.
name: gpumatrix

on:
  push:
    branches: [main, master]
  pull_request:
    types: [labeled] # not `synchronize`: nobody has read what a later push brings
  schedule:
    - cron: "17 3 * * 1" # new releases of the libraries come without a commit here
  workflow_dispatch:
    inputs:
      publish-only:
        description: Publish the committed records, and use no GPU runner
        type: boolean
        default: false

permissions:
  contents: read

concurrency:
  group: gpumatrix-${{ github.ref }}-${{ github.event.label.name }}-${{ inputs.publish-only }}

env:
  GPUMATRIX_PACKAGE: ".[matrix]"
  COMMITTED_RECORDS: reports/runs

defaults:
  run:
    shell: bash

jobs:
  gpu:
    if: >-
      vars.GPUMATRIX_RUNNERS != '' && !inputs.publish-only
      && (github.event_name != 'pull_request' || github.event.label.name == 'gpu-tests')
    strategy:
      fail-fast: false
      matrix:
        stack: ["newest", "transformers-4", "maxwell-pascal", "mid-2023", "llama-cpp", "newest-torch-2.11", "maxwell-torch-2.11", "bnb-0.48.2", "bnb-0.49.2", "bnb-0.50.2", "transformers-4.57.6", "bnb-0.42.0", "bnb-0.39.0"]
        runner: ${{ fromJSON(vars.GPUMATRIX_RUNNERS || '["gpu"]') }}
        # A pull request is compared with its base, run on the same cards with the same day's releases.
        side: ${{ fromJSON(github.event_name == 'pull_request' && '["old", "new"]' || '["new"]') }}
    runs-on: [self-hosted, "${{ matrix.runner }}"]
    timeout-minutes: 120
    continue-on-error: ${{ matrix.side == 'old' }}
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ matrix.side == 'old' && github.event.pull_request.base.sha || github.sha }}
          fetch-depth: 0 # a package's version may come from its tags
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install gpumatrix
        run: |
          : "${GPUMATRIX_PACKAGE:?fill it in at the top of this workflow}"
          python -m venv "$RUNNER_TEMP/gpumatrix"
          python -m pip --python "$RUNNER_TEMP/gpumatrix" install "$GPUMATRIX_PACKAGE"
          printf '%s\n' "$RUNNER_TEMP/gpumatrix/bin" "$RUNNER_TEMP/gpumatrix/Scripts" >> "$GITHUB_PATH"
      - name: Run the stack
        env:
          STACK: ${{ matrix.stack }}
        run: gpumatrix run --stack="$STACK" --records "$RUNNER_TEMP/records" -- --gpumatrix-require-gpu
      - uses: actions/upload-artifact@v6
        if: always() # a run that failed or was cut off has results too
        with:
          name: records-${{ matrix.side }}-${{ strategy.job-index }}
          path: ${{ runner.temp }}/records
          overwrite: true

  report:
    needs: gpu
    if: ${{ !cancelled() && (github.event_name != 'pull_request' || needs.gpu.result != 'skipped') }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    outputs:
      built: ${{ steps.table.outputs.built }}
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.event.pull_request.base.sha || github.sha }} # none of a pull request's code
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install gpumatrix
        run: |
          : "${GPUMATRIX_PACKAGE:?fill it in at the top of this workflow}"
          python -m venv "$RUNNER_TEMP/gpumatrix"
          python -m pip --python "$RUNNER_TEMP/gpumatrix" install "$GPUMATRIX_PACKAGE"
          printf '%s\n' "$RUNNER_TEMP/gpumatrix/bin" "$RUNNER_TEMP/gpumatrix/Scripts" >> "$GITHUB_PATH"
      - uses: actions/download-artifact@v7
        with:
          pattern: records-old-*
          path: ${{ runner.temp }}/old
          merge-multiple: true
      - uses: actions/download-artifact@v7
        with:
          pattern: records-new-*
          path: ${{ runner.temp }}/new
          merge-multiple: true
      - name: Build the table
        id: table
        run: |
          records=()
          for folder in "$COMMITTED_RECORDS" "$RUNNER_TEMP/new"; do
            if [ -d "$folder" ] && [ -n "$(ls "$folder")" ]; then records+=("$folder"); fi
          done
          if [ "${records[*]}" = "" ]; then
            echo "There are no records yet, so nothing is published." >> "$GITHUB_STEP_SUMMARY"
            exit
          fi
          gpumatrix report "${records[@]}" --out "$RUNNER_TEMP/site"
          echo built=true >> "$GITHUB_OUTPUT"
      - uses: actions/upload-pages-artifact@v4
        if: steps.table.outputs.built == 'true'
        with:
          path: ${{ runner.temp }}/site
          retention-days: 14
      - name: Write the diff to the summary
        if: needs.gpu.result != 'skipped'
        run: |
          old="$COMMITTED_RECORDS"
          if [ "$GITHUB_EVENT_NAME" = pull_request ]; then old="$RUNNER_TEMP/old"; fi
          if [ ! -d "$old" ] || [ -z "$(ls "$old")" ]; then
            echo "There are no earlier records to compare with." >> "$GITHUB_STEP_SUMMARY"
            exit
          fi
          # Committed records may be of cards that no runner has, so only a pull request's diff decides.
          gpumatrix diff "$old" "$RUNNER_TEMP/new" --markdown >> "$GITHUB_STEP_SUMMARY" \
            || [ "$GITHUB_EVENT_NAME" != pull_request ]

  pages:
    needs: report
    # Also after a failed GPU job: the table must not go on saying that it works.
    if: >-
      !cancelled() && needs.report.outputs.built == 'true' && github.event_name != 'pull_request'
      && github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/deploy-pages@v4
        id: deploy
