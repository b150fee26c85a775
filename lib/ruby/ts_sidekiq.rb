# frozen_string_literal: true

# The Ruby side of ts-sidekiq {{VERSION}}, for Sidekiq 6.4, 7 and 8. To update it:
#
#   npx ts-sidekiq ruby > config/initializers/ts_sidekiq.rb
#
#   TsSidekiq.job("RenderPdf", queue: "node")
#   TsSidekiq.with_context(request_id: "r-1") { RenderPdf.perform_async(7) }
#   TsSidekiq.dispatch(RenderPdf, 7).wait(5)
#
# Every hook into Sidekiq and Rails is installed in one place, just above the Lua that ends the file.

require "digest"
require "securerandom"
require "sidekiq"

module TsSidekiq
  class Error < StandardError; end

  # The job goes on, and `TsSidekiq.attach` waits for it again.
  class WaitTimeout < Error; end

  # The job is dead, was cancelled or deleted, or gave a result that cannot be sent.
  class JobFailed < Error
    attr_reader :error_class, :stack

    def initialize(error)
      @error_class, @stack = error.values_at("name", "stack")
      super("#{error_class}: #{error["message"]}")
    end
  end

  class NodeJob
    include Sidekiq::Worker

    def perform(*)
      raise Error, "#{self.class} runs in Node, and cannot be performed in Ruby"
    end
  end

  class << self
    # Defines a constant for a job that runs in Node. The options are those of `sidekiq_options`.
    def job(name, **options)
      parts = name.to_s.split("::")
      job = parts.each.with_index(1).reduce(Object) do |home, (part, depth)|
        next home.const_get(part) if home.const_defined?(part, false)

        home.const_set(part, (depth == parts.size) ? Class.new(NodeJob) : Module.new)
      end
      raise ArgumentError, "#{name} is already defined in Ruby, so it cannot be a Node job" unless job < NodeJob

      job.tap { job.sidekiq_options(options) }
    end

    # Enqueues a job whose result is kept. `job` is a Sidekiq job class, or what its `set` gives.
    def dispatch(job, *args)
      raise ArgumentError, "#{job.inspect} is not a Sidekiq job class" unless job.respond_to?(:perform_async)

      jid = job.set("dispatched" => true).perform_async(*args)
      jid ? attach(jid) : raise(Error, "Client middleware stopped the job, so there is nothing to wait for")
    end

    def attach(jid)
      Run.new(jid)
    end

    # The tags go on Sidekiq's log lines, and travel with every job that is enqueued in the block.
    def with_context(tags, &block)
      all = Current.get.tags.merge(tags.compact.transform_keys(&:to_s))
      Current.with(all) { Sidekiq::Context.with(tags.compact.transform_keys(&:to_sym), &block) }
    end
  end

  # The tags in force on this thread, and the Execution of the job that it runs.
  Current = Struct.new(:tags, :execution) do
    def self.get
      Thread.current[:ts_sidekiq] || new({})
    end

    def self.with(tags, execution = get.execution)
      outer, Thread.current[:ts_sidekiq] = get, new(tags, execution)
      yield
    ensure
      Thread.current[:ts_sidekiq] = outer
    end
  end

  # Rack middleware.
  RequestId = Struct.new(:app) do
    def call(env)
      TsSidekiq.with_context(request_id: env["action_dispatch.request_id"]) { app.call(env) }
    end
  end

  # Client middleware. Sidekiq also runs it on retries and scheduled jobs, so it keeps what is there.
  class Stamp
    def call(_class, job, _queue, _pool)
      tags, execution = *Current.get
      others = tags.reject { |name, _| name == "request_id" || name == "parent_jid" }
      job["request_id"] ||= tags["request_id"].to_s if tags["request_id"]
      job["parent_jid"] ||= tags["parent_jid"] if tags["parent_jid"]
      job["log_context"] ||= others unless others.empty?
      execution&.adopt(job)
      return yield unless job.delete("dispatched")

      job.merge!("result_ttl" => job["result_ttl"] || {{RESULT_TTL}}, "result_format" => "json")
      yield.tap { |pushed| Store.call(:open, job["jid"], job["class"], job["at"]) if pushed }
    end
  end

  # Server middleware. It tells whoever waits for a job, and the interaction that the job is a task of, how it went.
  class Execution
    def self.tags_of(job)
      (job["log_context"].is_a?(Hash) ? job["log_context"] : {}).merge(job.slice("request_id")).compact
    end

    def call(instance, job, _queue, &block)
      @job, @report = job, Report.new(job)
      Current.with(Execution.tags_of(job).merge("parent_jid" => job["jid"]), self) do
        (job["result_ttl"] || job["interaction"]) ? run(instance, &block) : yield
      end
    end

    # Sees each job that this one enqueues. Active Job's `retry_on` pushes a new one, which stays the awaited one.
    def adopt(child)
      child["interaction"] ||= @job["interaction"] if @job["interaction"]
      ids = [@job, child].map { |job| job["args"][0]["job_id"] if job["wrapped"] && job["args"][0].is_a?(Hash) }
      return unless @job["result_ttl"] && ids[0] && ids[0] == ids[1]

      child.delete("parent_jid")
      child.merge!(@job.slice("jid", "parent_jid", "retry", "result_ttl", "result_format"))
      @retried = Store.call(:advance, @job["jid"], "retrying", child["at"])
    end

    private

    def run(instance)
      return @report.cancelled unless @report.start

      # Middleware need not pass on what `perform` returns.
      result = nil
      instance.define_singleton_method(:perform) { |*args| result = super(*args) } if @job["result_ttl"]
      begin
        yield
      rescue Exception => error
        @report.interrupted(error)
        raise
      end
      @report.task("done")
      @report.result(result) if @job["result_ttl"] && !@retried
    end
  end

  # What Redis keeps of a job: a record if it was dispatched, and a task if it is under one of Node's interactions.
  # A record's ending is "j" and a value in JSON, or "e" or "x" and an error.
  class Report
    def initialize(job)
      @job, @name, mark = job, job["wrapped"] || job["class"], job["interaction"]
      @interactions = mark.is_a?(Hash) ? [*mark["within"], mark["key"]].grep(/\A\h{24}\z/) : []
    end

    def enqueued(pipeline, jids)
      queue, parent, at = @job.values_at("queue", "parent_jid", "at")
      origin = JSON.generate([text(@job["display_class"] || @name, {{LONGEST_NAME}}), queue, now, parent, at && (at * 1000).round])
      args = [parent.to_s, at ? "scheduled" : "queued", origin, *jids]
      @interactions.each { |key| pipeline.call("EVAL", LUA, 0, "add_tasks", key, *args) }
    end

    # False if the job was cancelled.
    def start
      return false if @job["result_ttl"] && !Store.call(:advance, @job["jid"], "running", "")

      @start = now
      task("running")
      true
    end

    def cancelled
      task("dropped")
      finish("cancelled", "")
      Sidekiq.logger.info("cancelled")
    end

    def interrupted(error)
      requeued = error.is_a?(Sidekiq::Shutdown) || error.is_a?(Sidekiq::JobRetry::Skip)
      requeued ? task("queued") : task("retrying", error.class, error.message)
      Store.call(:advance, @job["jid"], requeued ? "queued" : "retrying", "") if @job["result_ttl"]
    end

    def died(error, kept)
      task(kept ? "dead" : "discarded")
      failed(error) if @job["result_ttl"]
    end

    def result(value)
      # Active Job returns an error that it has handled, as with `discard_on`.
      return failed(value) if @job["wrapped"] && value.is_a?(Exception)

      json = JSON.generate(plain(value))
      raise ArgumentError, "it is larger than the limit of {{MOST_BYTES}} bytes" if json.bytesize > {{MOST_BYTES}}

      finish("done", "j#{json}")
    rescue ArgumentError, JSON::JSONError, EncodingError => error
      # The work is done, so this fails the wait and not the job.
      Sidekiq.logger.error(message = text("Cannot send the result of #{@name}: #{error.message}"))
      finish("failed", "x#{JSON.generate(name: "ResultError", message: message)}")
    end

    def task(state, name = @job["error_class"], message = @job["error_message"])
      return if @interactions.empty?

      attempts = @job["retry_count"].is_a?(Integer) ? @job["retry_count"] + 2 : 1
      error = [name && text(name, {{LONGEST_NAME}}), text(message, {{LONGEST_MESSAGE}})]
      progress = @start && JSON.generate([@start, attempts, (now - @start unless state == "running"), nil, *error])
      @interactions.each { |key| Store.call(:update_tasks, key, state, progress, @job["jid"]) }
    rescue => error
      Sidekiq.logger.warn("an interaction was not fully recorded: #{error.message}")
    end

    private

    def failed(error)
      stack = ["#{error.class}: #{error.message}", *error.backtrace].map { |line| text(line) }.join("\n    at ")
      finish("failed", "e#{JSON.generate(name: error.class.to_s, message: text(error.message), stack: text(stack))}")
    end

    def finish(state, ending)
      Store.call(:finish, @job["jid"], state, ending, @job["result_ttl"])
    end

    # JSON would silently turn any other object into its `to_s`.
    def plain(value, depth = 0)
      raise ArgumentError, "it is nested past 100 levels" if depth > 100

      case value
      when nil, true, false, Integer, Float, String, Symbol then value
      when Array then value.map { |item| plain(item, depth + 1) }
      when Hash then value.to_h { |key, item| [plain(key, depth + 1), plain(item, depth + 1)] }
      else raise ArgumentError, "it holds a #{value.class}, which JSON cannot. Return its id or its as_json, or nil"
      end
    end

    def text(value, longest = 10_000)
      value.to_s.dup.force_encoding(Encoding::UTF_8).scrub[0, longest]
    end

    def now
      Process.clock_gettime(Process::CLOCK_REALTIME, :millisecond)
    end
  end

  # A dispatched job.
  Run = Struct.new(:jid) do
    # Gives the job's result, or raises JobFailed once it has no retries left.
    def wait(seconds = 60)
      inbox, deadline = SecureRandom.hex(12), Process.clock_gettime(Process::CLOCK_MONOTONIC) + seconds
      while (ending = Store.call(:watch, jid, inbox)) == 1
        left = deadline - Process.clock_gettime(Process::CLOCK_MONOTONIC)
        raise WaitTimeout, "Job #{jid} has not ended after #{seconds} s, and may still run" if left <= 0

        Store.await("{{INBOX}}#{inbox}", left.clamp(0.01, 5).round(3))
      end
      raise Error, "There is no dispatched job #{jid}. Its result has expired, or it is not pushed yet" if ending == 0
      raise Error, "This job was dispatched from Node, so its result is not JSON" unless ending.b.match?(/\A[jex]/)

      value = JSON.parse(ending.byteslice(1..).force_encoding(Encoding::UTF_8))
      ending.b.start_with?("j") ? value : raise(JobFailed, value)
    end
  end

  module Store
    OLD = Sidekiq::VERSION.to_i < 7
    # Each waiting thread blocks a connection, so these are kept apart from Sidekiq's pool. They open on demand.
    WAITERS = ConnectionPool.new(size: 256) { Sidekiq.redis { |redis| OLD ? redis.dup : redis.config.new_client } }

    def self.await(key, wait)
      WAITERS.with { |own| OLD ? own.blpop(key, timeout: wait) : own.blocking_call(wait + 5, "BLPOP", key, wait) }
    end

    def self.call(*args)
      Sidekiq.redis do |redis|
        redis.call("EVALSHA", @sha ||= Digest::SHA1.hexdigest(LUA), 0, *args.map(&:to_s))
      rescue => error
        error.message.include?("NOSCRIPT") ? redis.call("EVAL", LUA, 0, *args.map(&:to_s)) : raise
      end
    end
  end

  # On its own queue a Node job would only be fetched by the next idle Ruby thread, so it goes to a queue beside that
  # one, which the same Node workers serve. Middleware is too late for this, since it needs the class.
  module HandBack
    private

    def dispatch(job, queue, json)
      return super unless node_job?(job, queue)

      json = json.b.sub(/\}\s*\z/, ',"handed_back":true}') unless job["handed_back"]
      Sidekiq.redis do |redis|
        redis.multi do |transaction|
          transaction.lpush("queue:{{HANDED_BACK}}#{queue}", json)
          transaction.sadd("queues", ["{{HANDED_BACK}}#{queue}"])
        end
      end
      Sidekiq::Context.with(class: job["class"], jid: job["jid"]) { Sidekiq.logger.info("handed back to Node") }
    end

    # It is declared with `TsSidekiq.job`, or Ruby lacks it and a Node worker of the queue says that it has it.
    def node_job?(job, queue)
      klass = HandBack.class_of(job)
      return klass < NodeJob if klass

      Sidekiq.redis { |redis| redis.call("ZRANGE", "{{SHARERS}}", 0, -1) }.any? do |sharer|
        classes, queues = JSON.parse(sharer).values_at("classes", "queues")
        classes&.include?(job["wrapped"] || job["class"]) && queues.include?(queue)
      end
    rescue StandardError, ScriptError
      false # Sidekiq meets the same error, and retries the job.
    end

    def self.class_of(job)
      klass = Object.const_get(job["wrapped"] || job["class"])
      klass if klass.is_a?(Class) && klass.method_defined?(:perform)
    rescue NameError
      nil
    end
  end

  # Sidekiq would drop a job that has `retry: false` even though it never ran, such as Node's while Node is away.
  DEATH = lambda do |job, error|
    kept = job["retry"] && job["dead"] != false && !job["discarded_at"]
    if !kept && error.is_a?(NameError) && !HandBack.class_of(job)
      failure = {error_class: error.class.name, error_message: error.message, failed_at: Time.now.to_f, retry_count: 0}
      Sidekiq::DeadSet.new.kill(Sidekiq.dump_json(failure.transform_keys(&:to_s).merge(job)), notify_failure: false)
      kept = true
    end
    Report.new(job).died(error, kept)
  end

  # Before Sidekiq 8, a `:discard` from `sidekiq_retry_in` or `sidekiq_retries_exhausted` calls no death handler.
  module ReportDiscard
    private def process_retry(_instance, job, _queue, error)
      super.tap { |outcome| Report.new(job).died(error, false) if outcome.nil? }
    end
  end

  # Sidekiq logs "start" before any middleware runs.
  module LogTags
    def prepare(job, &block)
      tags = Execution.tags_of(job).merge(job.slice("parent_jid")).transform_keys(&:to_sym)
      super(job) { Sidekiq::Context.with(tags.merge(Sidekiq::Context.current), &block) }
    end
  end

  # Lists a job's children as tasks in the same round trip as their push, just ahead of them.
  module ListTasks
    private def atomic_push(pipeline, jobs)
      tasks = Current.get.execution ? jobs.select { |job| job["interaction"] } : []
      tasks.group_by { |job| job.slice(*%w[class wrapped display_class queue at interaction]) }.each_value do |alike|
        alike.each_slice(1000) { |some| Report.new(some[0]).enqueued(pipeline, some.map { |job| job["jid"] }) }
      end
      super
    end
  end

  Sidekiq::Client.prepend(ListTasks)
  everywhere = lambda do |config|
    config.client_middleware.add(Stamp)
    config.death_handlers << DEATH
  end
  Sidekiq.configure_client(&everywhere)
  Sidekiq.configure_server do |config|
    require "sidekiq/api"
    require "sidekiq/processor"
    everywhere.call(config)
    config.server_middleware.prepend(Execution)
    (config.respond_to?(:[]) ? config : config.options)[:labels] << "{{LABEL}}"
    Sidekiq::Processor.prepend(HandBack)
    Sidekiq::JobLogger.prepend(LogTags)
    Sidekiq::JobRetry.prepend(ReportDiscard) if Sidekiq::VERSION.to_i < 8
  end
  rails = Rails.application if defined?(Rails.application)
  rails.config.middleware.use(RequestId) if rails && !rails.initialized?

  # The same Lua that Node runs on these records. It runs only for a job that is dispatched or under an interaction.
  LUA = <<~'LUA'
    {{LUA}}
  LUA
end
