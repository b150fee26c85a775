# frozen_string_literal: true

# Ruby Sidekiq 6.4 to 8 as an agent. ../agent/ describes the protocol and the commands.
RubyVM::YJIT.enable if defined?(RubyVM::YJIT.enable)
require "json"
OPTIONS = JSON.parse(ARGV.fetch(0), symbolize_names: true)
require "sidekiq/cli" if OPTIONS[:role] == "worker"
require_relative "sidekiq_jobs"

module Agent
  extend self

  BULK_SIZE = 1000
  JOB = {"fail" => Failing, "latency" => Latency, "method" => Report::Async::Proxy}.fetch(OPTIONS[:workload], Noop)

  def booted
    yjit = defined?(RubyVM::YJIT) && RubyVM::YJIT.enabled?
    {version: "#{Sidekiq::VERSION} (Ruby #{RUBY_VERSION}, #{yjit ? "with" : "no"} YJIT)"}
  end

  def push(from, to)
    callers = OPTIONS[:callers]
    ms_of do
      threads = Array.new(callers) { |n| Thread.new { (from + n).step(to - 1, callers) { |i| JOB.perform_async(i) } } }
      threads.each(&:join)
    end
  end

  def pushBulk(from, to, due_at = nil)
    argument = OPTIONS[:payload] && with_integer_ids(OPTIONS[:payload])
    method = (JOB == Report::Async::Proxy) ? ["do_work"] : []
    schedule = due_at ? {"at" => due_at / 1000.0} : {}
    ms_of do
      (from...to).each_slice(BULK_SIZE).zip(OPTIONS[:queues].cycle) do |numbers, queue|
        args = numbers.map { |i| [*method, argument || i] }
        Sidekiq::Client.push_bulk({"class" => JOB, "queue" => queue, "args" => args}.merge(schedule))
      end
    end
  end

  def pushSpaced(from, to)
    (to - from).times do
      JOB.perform_async(Probe.now)
      sleep OPTIONS[:pauseMs] / 1000.0
    end
  end

  def work
    queues = OPTIONS[:queues]
    queues = queues.each_with_index.map { |name, i| "#{name},#{i + 1}" } if queues.size > 1
    queues = ["idle"] if OPTIONS[:idle]
    cli = Sidekiq::CLI.instance
    jobs_file = File.join(__dir__, "sidekiq_jobs.rb")
    cli.parse(["-r", jobs_file, "-e", "production", "-c", OPTIONS[:concurrency].to_s, *queues.flat_map { |q| ["-q", q] }])
    started = Queue.new
    Sidekiq.configure_server do |config|
      tune(config)
      config.on(:startup) { started << nil }
    end
    Thread.new { cli.run }.abort_on_exception = true
    started.pop
  end

  def ran(count) = Probe.await(count)

  def finish = {ran: Probe.count, latencies: Probe::LATENCIES, rss: []}

  private

  def tune(config)
    settings = config.respond_to?(:[]=) ? config : config.options
    config.server_middleware(&:clear)
    if OPTIONS[:idle]
      settings[:poll_interval_average] = 0.02
      Sidekiq::Scheduled::Poller.prepend(Module.new { def initial_wait = nil })
    end
    return if OPTIONS[:logs]

    config.logger.level = Logger::FATAL
    config.error_handlers.replace([->(_error, _context, _config = nil) {}])
    settings[:skip_default_job_logging] = true
  end

  def with_integer_ids(value)
    case value
    when Hash then value.to_h { |key, item| [key.to_s, key.end_with?("_id") ? Integer(item) : with_integer_ids(item)] }
    when Array then value.map { |item| with_integer_ids(item) }
    else value
    end
  end

  def ms_of
    start = Probe.now
    yield
    Probe.now - start
  end
end

Sidekiq.configure_client { |config| config.redis = {size: OPTIONS[:callers]} }
answers = IO.new(3, "w").tap { |io| io.sync = true }
$stdin.each_line { |line| answers.puts JSON.generate(Agent.public_send(*JSON.parse(line))) }
exit!
